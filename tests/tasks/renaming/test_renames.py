import random
import re

import pytest
from django.core.management import call_command

from tasks.definition.history import restore
from tasks.models import Schedule, Trigger
from tasks.production.publishing import Breaking, Consent, go_back, next_release, publish
from tasks.renaming.renames import Rename, rename, rename_connection, review
from tests.cast import Cast, unique
from workspaces.datasets.row_locks import lock_rows
from workspaces.errors import Forbidden, Refusal
from workspaces.models import Connection, Stewardship, User
from workspaces.warehouse.closed_rows import ClosedRows, explaining_closed_rows
from workspaces.warehouse.connections import connect_as_owner

SHOP = """
datasets:
  - {code: orders, columns: {id: int, customer: text, amount: int}, key: [id], indexes: [[customer]], history: 9}
  - {code: people, columns: {customer: text, region: text}, typologies: [a]}
  - {code: copy, columns: {id: int, amount: int, region: text}}
  - {code: paid, view: "select o.*, region from orders o join people using (customer) where amount > 0"}
  - {code: totals, columns: {region: text, total: int}}
templates:
  - {code: sums, insert: "select region, sum(amount) as total from paid group by region order by total"}
  - {code: below, check: {query: "select * from orders where amount > ${most}"}}
  - code: unique
    check: {query: "select ${column} from ${table} where ${test} and '${word}' = 'id' group by 1 having count(*) > 1"}
    parameters: {column: {insert_as: name}, table: {insert_as: name}, test: {insert_as: sql}}
dtps:
  - code: fill
    activities:
      - code: people
        target: people
        typology: a
        empty: true
        operations: [{insert: "select * from (values ('x', 'north'), ('y', 'south')) v(customer, region)"}]
      - code: orders
        target: orders
        slice: id > 0
        empty: true
        update_reporting: true
        operations:
          - merge: |
              select n as id, case when n < 3 then 'x' else 'y' end as customer, n - 1 as amount
              from generate_series(1, 5) n
          - update: {set: {amount: orders.amount * 2}, where: amount > 2}
  - code: main
    loops: [{code: each, for_each: select max(id) as top from orders}]
    activities:
      - {code: fill, call: {dtp: fill}}
      - code: copy
        level: 2
        loop: each
        target: copy
        empty: true
        loadings: [{dataset: orders, where: amount <> 1}]
        operations:
          - insert: |
              with big as (select * from orders where amount > (select min(amount) from orders))
              select id, big.amount::int, region  -- the orders' amount
              from big, people p where p.customer = big.customer order by amount
          - sql: update copy set amount = copy.amount + o.amount from orders o where o.id = copy.id
      - {code: totals, level: 2, target: totals, empty: true, operations: [{template: sums}]}
      - code: guard
        level: 3
        operations:
          - {template: below, arguments: {most: "99"}}
          - {template: unique, arguments: {table: orders, column: id, test: amount > id, word: id}}
"""
LEDGER = """
mode: dev_prod
datasets:
  - {code: ledger, columns: {id: int, amount: int}, key: [id], history: 9}
  - {code: notes, columns: {entry: {type: int, references: ledger.id}}}
  - {code: large, view: select amount from ledger where amount > 1}
dtps:
  - code: main
    activities:
      - {code: a, target: ledger, operations: [{insert: "select count(*) as id, 5 as amount from ledger"}]}
  - code: watch
    triggers: [{dataset: ledger}]
    activities: [{code: a, condition: exists (table large), reads: [notes]}]
"""


def do(space, *wanted):
    return rename(User.system(), space.workspace, Rename(*wanted))


def versions(schema, code):
    with connect_as_owner() as owner:
        query = "select id from tierflow.versions where schema = %s and dataset = %s order by 1"
        return owner.execute(query, [schema, code]).fetchall()


@pytest.mark.parametrize("seed", [1, 2])
def test_random_renames_give_the_same_rows(make_space, seed):
    space, chance = make_space(SHOP), random.Random(seed)
    datasets, main = space.workspace.datasets.order_by("pk"), space.dtp()

    def rows():
        main.refresh_from_db()
        space.run(main.code)
        return [sorted(space.rows(f'table "{each}"'), key=repr) for each in datasets.all()]

    expected = rows()
    assert expected[-1] == [("north", 1), ("south", 16)]
    for step in range(12):
        dataset, kind = chance.choice(datasets.all()), chance.choice(["column"] * 4 + ["dataset", "dataset", "dtp"])
        if kind == "column":
            names = {"id", "amount", "region", "total", "order", "Net sum", "big", "top"} - dataset.columns.keys()
            old = f"{dataset}.{chance.choice(list(dataset.columns))}"
        elif kind == "dataset":
            names, old = {"sales", "o", "p", "group", f"d{step}"} - {each.code for each in datasets.all()}, dataset.code
        else:
            names, old = {f"dtp-{step}"}, chance.choice(space.workspace.dtps.order_by("pk")).code
        assert do(space, kind, old, chance.choice(sorted(names))).remaining == []
        if step % 6 == 5:
            assert rows() == expected


def test_a_dataset_keeps_its_rows_history_locks_and_rights(make_space):
    space, guest = make_space(SHOP), make_space("name: Guest")
    cast = Cast(space.workspace)
    space.update({"datasets": [{"code": "orders", "shared_with": [guest.code], "stewards": [cast.viewer.username]}]})
    space.define({"operations": [{"python": "print('orders')"}]}, dtp="script").run()
    lock_rows(User.system(), space.workspace, "prod", "one", {"id": ["1"]}, "Audited", ["orders"])
    history, wanted = versions(space.code, "orders"), Rename("dataset", "orders", "sales")
    with pytest.raises(Forbidden):
        review(cast.operator, space.workspace, wanted)
    with pytest.raises(Refusal, match="changed meanwhile"):
        rename(cast.editor, space.workspace, wanted, "another fingerprint")

    script, shared = rename(cast.editor, space.workspace, wanted).remaining

    assert "script/A, operation 1 (python)" in script and "shared" in shared
    assert (versions(space.code, "sales"), versions(space.code, "orders")) == (history, [])
    assert guest.rows(f"select count(*) from {space.code}.sales") == space.rows(
        "select count(*) from $WS_reporting.sales"
    )
    assert [each.dataset for each in Stewardship.objects.filter(workspace=space.workspace)] == ["sales"]
    do(space, "column", "sales.id", "number")
    do(space, "dataset", "sales", "deals")
    do(space, "column", "deals.number", "serial")
    do(space, "dataset", "deals", "sales")
    with pytest.raises(ClosedRows), explaining_closed_rows(), connect_as_owner() as owner:
        owner.execute(f"delete from {space.code}.sales")
    assert "copy, sales" in lock_rows(User.system(), space.workspace, "prod", "two", {"ID": ["2"]}, "Next")[1][0]
    for refused, cause in [
        (("column", "sales.amount", "SERIAL"), "has a column SERIAL already"),
        (("column", "sales.amount", "ctid"), "built-in"),
        (("dataset", "sales", "people"), "already"),
        (("dataset", "sales", "No way"), "not a dataset code"),
        (("dtp", "main", "fill"), "already"),
    ]:
        with pytest.raises(Refusal, match=cause):
            do(space, *refused)
    # Nothing is left under the old code that would stand in the way of a new dataset.
    space.update({"datasets": [{"code": "orders", "columns": {"id": "int"}, "key": ["id"]}]})


def test_production_follows_by_publishing_and_by_going_back(make_space):
    space, system, anyway = make_space(LEDGER), User.system(), Consent(breaking=True)
    first, _ = publish(system, space.dtp())
    space.run(environment="prod")
    publish(system, space.dtp("watch"))
    trigger = Trigger.objects.get(dtp=space.dtp("watch"))
    Schedule.objects.filter(dtp=trigger.dtp).update(is_paused=True)
    do(space, "column", "ledger.amount", "net")
    do(space, "column", "ledger.id", "number")
    do(space, "dataset", "ledger", "journal")
    assert space.rows("select amount from ledger", "prod") == [(5,)]
    assert "Renamed the dataset ledger to journal." in next_release(space.dtp()).summary
    with pytest.raises(Breaking, match="watch uses ledger, which becomes journal"):
        publish(system, space.dtp())

    publish(system, space.dtp(), consent=anyway)
    space.run(environment="prod")
    assert space.rows("select number, net from journal order by 1", "prod") == [(0, 5), (1, 5)]
    assert space.rows("select amount from large", "prod") == [(5,), (5,)]
    rules = space.workspace.datasets.filter(code="notes").values_list("column_properties", flat=True)
    assert list(rules) == [{"entry": {"references": "journal.number"}}] * 2
    publish(system, space.dtp("watch"))
    assert Trigger.objects.get(pk=trigger.pk).subject == f"{space.code}.journal"

    # A view that reads the new names must go back in the same step.
    with pytest.raises(Refusal, match="view large"):
        go_back(system, first, anyway)
    go_back(system, space.dtp("watch").versions.get(number=1), anyway)
    go_back(system, first, anyway)
    assert space.rows("select sum(amount) from ledger", "prod") == [(10,)]
    publish(system, space.dtp(), consent=anyway)
    assert space.rows("select sum(net) from journal", "prod") == [(10,)]


def test_a_dtp_keeps_its_versions_outputs_and_followers(make_space):
    space, system = make_space("""
        mode: dev_prod
        dtps:
          - {code: main, activities: [{code: a, outputs: {n: {}}, operations: [{sql: "select setv('n', 7)"}]}]}
          - {code: next, triggers: [{dtp: main}], activities: [{code: a, call: {dtp: main}}]}
          - code: reader
            activities:
              - code: a
                after: [main/a]
                parameters: {n: {type: cross_node, from: main/a, output: n}}
                operations: [{check: {query: "select where ${n} <> 7"}}]
    """), User.system()  # fmt: skip
    publish(system, space.dtp())
    space.run(environment="prod")
    for code in ("next", "reader"):
        publish(system, space.dtp(code))
    space.define({"code": "a", "outputs": {"n": {}}})
    with pytest.raises(Forbidden):
        rename(Cast(space.workspace).editor, space.workspace, Rename("dtp", "main", "close"))

    call_command("rename", space.code, "dtp", "main", "close")

    assert next_release(space.dtp("reader")).is_live
    assert Trigger.objects.get(dtp=space.dtp("next")).subject == "close"
    space.run("reader", environment="prod")
    space.run("next", environment="prod")
    restore(system, space.dtp("close"), 1, None)
    assert next_release(space.dtp("close")).is_live and space.workspace.dtps.count() == 3


def test_a_connection_is_renamed_in_definitions_and_versions(make_space):
    space, old, new = make_space("mode: dev_prod"), unique("erp"), unique("crm")
    Connection.objects.create(name=old, host="127.0.0.1", database="erp", user="reader").workspaces.add(space.workspace)
    space.update({"datasets": [{"code": "t", "columns": {"id": "int"}}]})
    space.define({"target": "t", "loadings": [{"connection": old, "query": "select 1 as id"}]})
    publish(User.system(), space.dtp())

    assert len(rename_connection(User.system(), old, new).edits) == 1

    release = next_release(space.dtp())
    assert (
        release.is_live and release.live_documents["main"]["dtp"]["activities"][0]["loadings"][0]["connection"] == new
    )
    assert f"connection:{new}" in space.dtp().activities.get().uses
    assert Connection.objects.get(name=new).first_name == old


def test_a_file_renames_once(make_space):
    space = make_space(SHOP)
    space.run()
    file = """
        datasets:
          - code: sales
            renamed_from: orders
            columns:
              number: {type: int, renamed_from: id}
              id: {type: text, renamed_from: customer}
              amount: int
        dtps: [{code: nightly, renamed_from: main}]
    """
    assert "Renamed the column sales.customer to id." in space.update(file).changes
    assert space.update(file).changes == []
    assert space.rows("select id from sales where number = 1") == [("x",)]
    space.run("nightly")
    with pytest.raises(Refusal, match=r"Line 3: .* cannot swap"):
        space.update("datasets: [{code: sales, renamed_from: copy}, {code: copy, renamed_from: sales}]")


def test_the_dialog_shows_the_changes_before_it_renames(make_space):
    space = make_space(SHOP)
    dataset, client = space.workspace.datasets.get(code="orders"), Cast(space.workspace).client("editor")
    url, posted = f"/datasets/{dataset.pk}/rename/?column", {"column": "amount", "new": "net"}
    shown = client.post(url, posted).content.decode()
    assert "orders.net * 2" in shown and space.rows("select amount from orders") == []
    reviewed = re.search('name="reviewed" value="([^"]*)"', shown)[1]
    assert client.post(url, posted | {"new": "other", "reviewed": reviewed}).status_code == 200
    assert client.post(url, posted | {"reviewed": reviewed}).status_code == 302
    assert space.rows("select net from orders") == []
