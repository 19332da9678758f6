import re
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from tasks.production.copying import copy_to_development
from tasks.production.publishing import Consent, publish
from tests.cast import Cast
from tests.installation import wait_for
from tests.workspaces.history.ledger import COLUMNS, Ledger, load_rows
from workspaces.datasets.browsing import Selection, browse
from workspaces.datasets.history import differences, keeping
from workspaces.datasets.history.differences import row_history
from workspaces.datasets.history.undoing import undo
from workspaces.errors import Forbidden, Refusal
from workspaces.models import AuditEvent, User
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.queries import QueryError

SCRIPTS = [
    "insert into $T values (1, 1.0), (2, 2), (2, 2), (3, null)",
    "update $T set amount = 1.00 where id = 1",
    "do $$ begin reset all; delete from $T where id = 3; insert into $T values (4, 4); end $$",
    "insert into $T values (5, 5); delete from $T where id = 4; truncate $T; insert into $T values (6, 6)",
    "do $$ begin delete from $T; raise 'undone'; exception when others then insert into $T values (7, 7); end $$",
    "with gone as (delete from $T returning *) insert into $T select id + 1, amount from gone",
    "insert into $T select i, case i when 2 then tierflow.empty('$T') end from generate_series(1, 3) as i",
]


def assert_states(ledger, code, snapshots):
    assert [(moment, ledger.state(code, moment)) for moment, _ in snapshots] == snapshots


def test_history_sees_every_kind_of_write(ledger):
    code, snapshots = ledger.new(history="forever"), []
    for script in SCRIPTS:
        snapshots.append(ledger.snapshot(code))
        ledger.write(code, script)
    assert_states(ledger, code, snapshots)
    for change, (_, rows) in zip(ledger.changes(code)[1:], reversed(snapshots), strict=True):
        ledger.undo(code, change.id)
        assert ledger.state(code) == rows
    assert_states(ledger, code, snapshots)


def test_typologies_have_versions_of_their_own(ledger):
    code = ledger.new(history=7, key=["id"], typologies=["actual", "it's"])
    ledger.load(code, "1,1,actual 1,2,it's", "id,amount,typology")
    loaded = ledger.snapshot(code)
    run = ledger.write(code, "update $T set amount = 5 where typology = 'it''s'", typology="it's", reads=[code])
    change, load, _ = ledger.changes(code)
    assert (change.run, change.typologies, change.counts) == (run["id"], ["it's"], "1 changed")
    assert (load.file, load.counts) == ("rows.csv", "2 added")
    assert ledger.latest_rows(code) == [(["1", "2", "it's"], ["1", "5", "it's"])]
    name, versions = f"{ledger.code}.{code}", run.run.steps.get(code="A").record["versions"]
    assert versions["read"][name] == {"actual": load.id, "it's": load.id}
    assert versions["written"] == {name: {"it's": change.id}}
    assert_states(ledger, code, [loaded])
    for sql in (f"table {code}$actual", f'table U&"{code}"', f"select table_to_xml('{code}', true, true, '')"):
        with pytest.raises(Refusal, match="Name each dataset by its code"):
            ledger.query(sql, loaded[0])
    ledger.write(code, "delete from $T where typology = 'actual' and id = 9", typology="actual")
    assert ledger.changes(code)[0] == change


def test_states_survive_changes_of_columns_and_a_deletion(ledger):
    code = ledger.new(key=["id"])
    ledger.load(code, "1,1.5 2,2")
    first, snapshots = ledger.changes(code)[0].id, []

    for step in (
        lambda: ledger.load(code, "2,3", replace_by=("id",)),
        lambda: ledger.change(code, columns={"note": "text", **COLUMNS}),
        lambda: ledger.load(code, "3,3,x", "id,amount,note", append=True),
        lambda: ledger.change(code, typologies=["a", "b"]),
        lambda: ledger.change(code, columns={"id": "bigint", "note": "text"}),
        lambda: ledger.undo(code),
        lambda: ledger.delete(code),
    ):
        snapshots.append(ledger.snapshot(code))
        step()
    deleted = timezone.now()
    assert_states(ledger, code, snapshots)
    ledger.undo(code)
    assert ledger.state(code) == snapshots[-1][1] == snapshots[-3][1]
    with pytest.raises(QueryError, match="did not exist"):
        ledger.state(code, deleted)
    ledger.undo(code, first)
    dataset = ledger.dataset(code)
    assert (dataset.columns, dataset.key, dataset.typologies) == (COLUMNS, ["id"], [])
    assert ledger.state(code) == snapshots[0][1]
    assert_states(ledger, code, snapshots)


def test_the_reporting_copy_has_history_too_and_keeps_it_when_rebuilt(ledger):
    code, snapshots = ledger.new(history="forever"), []
    copy = f"{ledger.code}_reporting.{code}"
    ledger.write(code, "insert into $T values (1, 1)", update_reporting=True)
    snapshots.append(ledger.snapshot(copy))
    ledger.change(code, columns={"amount": "numeric", "id": "bigint"})
    for number in (2, 3):
        snapshots.append(ledger.snapshot(copy))
        ledger.write(code, f"insert into $T values ({number}, {number})", update_reporting=True)
    assert_states(ledger, copy, snapshots)
    ledger.undo(code)
    assert ledger.state(copy) == ledger.state(code) == snapshots[-1][1] != snapshots[-2][1]


def test_creating_a_deleted_dataset_again_does_not_shorten_its_history(ledger):
    code = ledger.new(history="forever")
    ledger.load(code, "1,1")
    for create in (ledger.undo, lambda code: ledger.change(code, columns=COLUMNS)):
        ledger.delete(code)
        create(code)
        assert ledger.dataset(code).history == "forever"


def test_a_copy_from_production_and_a_published_drop_can_be_undone(make_space):
    space, system = make_space({"mode": "dev_prod", "datasets": [{"code": "t", "columns": COLUMNS}]}), User.system()
    publish(system, space.define({"target": "t", "update_reporting": True}).dtp())
    for environment, row in (("dev", "1,1"), ("prod", "2,2")):
        load_rows(space.workspace, environment, "t", f"id,amount\n{row}\n")
        space.run(environment=environment)
    copy_to_development(system, space.workspace, ["t"])
    undo(system, space.workspace, "dev", "t")
    assert space.rows("table t union all table $WS_dev_reporting.t") == [(1, 1)] * 2

    space.update({"datasets": [{"code": "t", "columns": {"id": "integer"}}]}, allow_data_loss=True)
    publish(system, space.dtp(), consent=Consent(data_loss=True))
    with pytest.raises(Refusal, match="only by publishing") as refused:
        undo(system, space.workspace, "prod", "t")
    undo(system, space.workspace, "dev", "t")
    publish(system, space.dtp())
    undo(system, space.workspace, "prod", "t", int(re.findall(r"change (\d+)", str(refused.value))[0]))
    assert space.rows("table t union all table $WS_reporting.t", "prod") == [(2, 2)] * 2


def test_a_large_part_is_kept_in_a_table_that_a_purge_drops(ledger):
    code = ledger.new(columns={"id": "integer", "note": "text"}, history=1)
    ledger.write(code, "insert into $T select i, repeat('x', 1900) from generate_series(1, 18000) as i")
    moment, tables = timezone.now(), "select from pg_tables where tablename ~ %s"
    ledger.write(code, "truncate $T; insert into $T values (0, '')")
    change = ledger.changes(code)[0]
    assert change.counts == "1 added, 18,000 removed"
    assert ledger.query(f"select count(*), max(id), min(length(note)) from {code}", moment) == [
        ("18000", "18000", "1900")
    ]
    with connect_as_owner() as owner:
        assert owner.execute(tables, [f"^whole_{change.id}_"]).rowcount == 1
        # The query's connection has been closed, but its process may not have ended yet.
        wait_for(lambda: not owner.execute("select from pg_locks where relation::regclass::text ~ 'whole_'").rowcount)
        keeping.purge(User.system(), ledger.workspace, "prod", code, "Space")
        assert owner.execute(tables, [f"^whole_{change.id}_"]).rowcount == 0


def kept_by(change):
    with connect_as_owner() as owner:
        return owner.execute("select kept, kept_rows from tierflow.versions where id = %s", [change.id]).fetchall()


def test_a_refill_keeps_only_the_old_rows_even_where_it_cannot_truncate(ledger):
    code = ledger.new(columns={"id": "integer", "note": "text"}, history=1)
    query = "select i as id, repeat('x', 1900) as note from generate_series(1, 18000) as i"
    ledger.write(code, f"insert into $T {query}")
    moment = timezone.now()
    with connect_as_owner() as reader, reader.transaction():
        reader.execute(f"lock table {ledger.code}.{code} in access share mode")
        ledger.write(code, "insert into $T values (0, '')", empty=True)
    assert kept_by(change := ledger.changes(code)[0]) == [("whole", 18000)]
    assert change.counts == "1 added, 18,000 removed"
    assert ledger.query(f"select count(*), min(id) from {code}", moment) == [("18000", "1")]

    code, snapshots = ledger.new(history=1, typologies=["actual", "it's"]), []
    ledger.load(code, "1,1,actual 1,2,it's", "id,amount,typology")
    for number in (2, 3):
        snapshots.append(ledger.snapshot(code))
        refill = {"empty": True, "operations": [{"insert": f"select {number} as id"}]}
        ledger.define({"target": code, "typology": "it's", **refill}).run()
        assert kept_by(ledger.changes(code)[0]) == [("whole", 1)]
    assert_states(ledger, code, snapshots)


def test_a_state_that_was_not_kept_is_refused(ledger):
    code = ledger.new()
    ledger.load(code, "1,1")
    loaded, first = ledger.snapshot(code), ledger.changes(code)[0].id
    ledger.load(code, "2,2")
    before_run = timezone.now()
    run = ledger.write(code, "insert into $T values (3, 3)")
    for ask in (lambda: ledger.state(code, before_run), lambda: ledger.undo(code)):
        with pytest.raises(Refusal, match=f"not kept: run {run['id']} changed it"):
            ask()
    with pytest.raises(Refusal, match="changed meanwhile"):
        ledger.undo(code, first, latest=first)
    assert ledger.query(f"select 1 as {code}", before_run) == [("1",)]
    ledger.undo(code, first)
    assert ledger.state(code) == loaded[1]


def test_every_way_to_name_a_dataset_reads_its_past(ledger):
    code = ledger.new()
    ledger.load(code, "1,1")
    moment, full = timezone.now(), f"{ledger.code}.{code}"
    ledger.load(code, "2,2")
    for sql in (
        f"select {full}.id from {full};",
        f'select x.id from "{ledger.code}" . "{code}" x join {code.upper()} using (id) -- end',
        f"with {code} as (select 9 as id) select id from {full} where '{full}' like '%.%'",
    ):
        assert ledger.query(sql, moment) == [("1",)]
    with pytest.raises(QueryError, match="Line 1, column 8"):
        ledger.query(f"select nothing from {code}", moment)


def test_one_row_is_followed_by_its_key(ledger):
    code = ledger.new(columns={"id": "boolean", "amount": "numeric"}, key=["id"])
    ledger.load(code, "true,1")
    assert len(row_history(ledger.dataset(code), ["t"], 10).entries) == 1
    code = ledger.new(key=["id"])
    for rows in ("1,1 2,2", "1,1 2,3", "1,4 2,3", "1,4"):
        ledger.load(code, rows)
    entries = row_history(ledger.dataset(code), ["2"], 10).entries
    assert [found.rows for _, found in entries] == [
        [(["2", "3"], None)],
        [(["2", "2"], ["2", "3"])],
        [(None, ["2", "2"])],
    ]
    ledger.change(code, columns={"id": "integer", "amount": "integer"})
    ledger.delete(code)
    ledger.undo(code)
    found = [(change.kind, bool(rows)) for change, rows in row_history(ledger.dataset(code), ["1"], 10).entries]
    assert found == [("undo", True), ("drop", True), ("columns", False), ("load", True), ("load", True)]


def test_analysts_sql_cannot_reach_versions_or_history(ledger):
    code, other = ledger.new(history="forever"), Ledger()
    secret = f"{other.code}.{other.new()}"
    version = f'"version": {{"schema": "{ledger.code}", "dataset": "{code}", "typology": "", "kind": "edit"}}'
    before = ledger.changes(code)
    for sql, error in (
        ("select from tierflow.versions", "permission denied"),
        ('delete from "tierflow$history".open_changes', "permission denied"),
        (f"select tierflow.current_versions('{other.code}', 't')", "permission denied"),
        (f"select tierflow.record_activity('{{\"readable\": [], {version}}}', null, null)", "leave nothing behind"),
        (f'select tierflow.record_activity(\'{{"readable": ["{secret}"]}}\', null, null)', "leave nothing behind"),
    ):
        assert error in ledger.define({"target": code, "operations": [{"sql": sql}]}).fail()["error"]
    assert ledger.changes(code) == before
    peek = f"do $$ begin raise '%', tierflow.record_activity('{{\"readable\": [\"{secret}\"]}}', null, null); end $$"
    assert '{"read": {}' in ledger.define({"operations": [{"sql": peek}]}).fail()["error"]


def test_rows_expire_and_can_be_purged_on_the_record(ledger):
    brief, lasting = ledger.new(), ledger.new(history="forever")
    for code in (brief, lasting):
        ledger.load(code, "1,1")
    moment = timezone.now()
    ledger.load(brief, "2,2")
    run = ledger.write(lasting, "delete from $T")
    ledger.write(lasting, "insert into $T values (2, 2)")
    with connect_as_owner() as owner:
        owner.execute(
            "update tierflow.versions set at = at - interval '31 days' where dataset = any(%s)", [[brief, lasting]]
        )
    moment -= timedelta(days=31)
    assert run["id"] in keeping.expire_history(timezone.now(), moment)
    assert ledger.query(f"select id from {lasting}", moment) == [("1",)]
    assert {each.dataset for each in keeping.space_of(ledger.workspace, "prod") if each.bytes} & {brief, lasting} == {
        lasting
    }
    cast = Cast(ledger.workspace)
    with pytest.raises(Forbidden):
        keeping.purge(cast.editor, ledger.workspace, "prod", lasting, "tidy")
    with pytest.raises(Refusal, match="permission"):
        ledger.update({"datasets": [{"code": lasting, "history": 1}]}, cast.editor)
    keeping.purge(cast.admin, ledger.workspace, "prod", lasting, "Personal data")
    assert "Personal data" in AuditEvent.objects.get(action="history.purge", subject__endswith=lasting).detail
    for code in (brief, lasting):
        with pytest.raises(QueryError, match="not kept"):
            ledger.state(code, moment)


def test_a_page_of_an_earlier_state_equals_what_was_there(ledger):
    """With a key, the rows that no change has touched are read in place. Without one, they might be repeated."""
    code, seen = ledger.new(key=["id"], history=1), []
    selections = [
        Selection(size=2),
        Selection(size=2, page=2),
        Selection(sort="amount", descending=True, size=3),
        Selection(column="amount", test="at least", value="2"),
        Selection(value="' or true --"),
    ]

    def pages(moment=None):
        table = Table.declared(ledger.site.schema, ledger.dataset(code))
        found = [browse(ledger.site, table, replace(each, as_of=moment)) for each in selections]
        return [(each.rows, each.has_more) for each in found]

    ledger.load(code, "1,1.0 2,2 3, 4,4 5,5")
    for script in (
        "update $T set amount = 1.00 where id = 1",
        "delete from $T where id = 2; insert into $T values (0, 9), (2, 2)",
        "update $T set id = id + 10 where id in (3, 4)",
    ):
        seen.append((timezone.now(), pages()))
        ledger.write(code, script)
    assert [(moment, pages(moment)) for moment, _ in seen] == seen
    ledger.change(code, key=[])
    ledger.write(code, "insert into $T values (5, 5), (5, 6)")
    assert [(moment, pages(moment)) for moment, _ in seen] == seen


def test_following_a_row_skips_the_changes_of_other_rows(ledger, monkeypatch):
    code, compared = ledger.new(key=["id"]), []
    for number in range(5):
        ledger.load(code, f"{number},1", append=True)
    compare = differences._compare
    monkeypatch.setattr(differences, "_compare", lambda *given: compared.append(given) or compare(*given))
    assert [found.rows for _, found in row_history(ledger.dataset(code), ["3"], 10).entries] == [[(None, ["3", "1"])]]
    # The first load kept the whole of the empty table.
    assert len(compared) == 2
