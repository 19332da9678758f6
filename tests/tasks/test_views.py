"""Datasets that are a query."""

import re

import pytest
from django.urls import reverse
from django.utils import timezone

from tasks.production.publishing import Consent, go_back, next_release, publish
from tasks.runs.context import RunContext
from tasks.runs.staleness import StaleResults, refuse_if_stale
from tasks.workspace_file.exporting import export_workspace
from tasks.workspace_file.importing import import_workspace
from tests.cast import Cast
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import delete_dataset
from workspaces.datasets.history.as_of import query_as_of
from workspaces.datasets.history.log import list_changes
from workspaces.datasets.history.undoing import undo
from workspaces.datasets.losses import DataLoss
from workspaces.datasets.row_locks import lock_rows
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.install import repair_views
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import first_rows

SHOP = """
datasets:
  - {code: large, view: select * from paid where amount > 4}
  - {code: paid, view: "select * from orders where amount > 0; -- no refunds"}
  - {code: orders, columns: {id: int, amount: int}}
  - {code: totals, columns: {total: int}}
dtps:
  - code: main
    order: data_flow
    parameters: {last: {default: "7"}}
    activities:
      - code: a_sum
        target: totals
        empty: true
        operations: [{insert: "select sum(amount) as total from ${$WS}.large"}]
      - code: b_fill
        target: orders
        empty: true
        operations: [{insert: "select 1 as id, amount from (values (-9), (3), (5), (${last})) v(amount)"}]
"""


def view(code, query):
    return {"datasets": [{"code": code, "view": query}]}


def is_reused(space, **request):
    result = space.wait(run := space.launch(force=False, **request))
    assert result["state"] == "succeeded", result["error"]
    return "reused" in run.steps.get(code="a_sum").record


def test_order_reuse_and_debug_runs_see_through_views(make_space):
    space = make_space(SHOP)
    assert [is_reused(space), is_reused(space)] == [False, True]
    assert space.column("table totals") == [12]
    assert not is_reused(space, parameters={"last": "8"})
    space.update(view("paid", "select * from orders where amount > 5"))
    assert not is_reused(space, parameters={"last": "8"})
    assert space.column("table totals") == [8]

    debug = space.launch(trigger="debug", parameters={"last": "100"})
    assert space.wait(debug)["state"] == "succeeded"
    assert space.column("table totals", debug_run=debug.pk) == [100]
    assert space.column("select amount from large") == [8]

    space.update(view("paid", "select * from orders where random() < 2"))
    assert [is_reused(space), is_reused(space)] == [False, False]


def test_views_follow_column_changes_or_prevent_them(make_space):
    space = make_space(SHOP)
    space.run()
    space.update({"datasets": [{"code": "orders", "columns": {"note": "text", "id": "int", "amount": "decimal(9,2)"}}]})
    large = space.workspace.datasets.get(code="large")
    assert (large.columns, large.view_reads) == ({"note": "text", "id": "integer", "amount": "numeric(9,2)"}, ["paid"])
    without = {"code": "orders", "columns": {"id": "int"}}
    with pytest.raises(Refusal, match=r'view paid would not work.*"amount" does not exist.*Change the view first'):
        space.update({"datasets": [without]}, allow_data_loss=True)
    assert space.column("select count(*) from large") == [2]
    assert not import_workspace(User.system(), export_workspace(User.system(), space.workspace)).changes

    # A restore brings back only the tables.
    with connect_as_owner() as owner:
        owner.execute(f"drop view {space.code}.paid cascade")
        repair_views(owner, space.workspace)
    assert space.column("select count(*) from large") == [2]

    with pytest.raises(Refusal, match="read by the view large"), changing(space.workspace, None, ["paid"]) as change:
        delete_dataset(change, User.system(), space.workspace.datasets.get(code="paid"))
    both = [without, {"code": "paid", "view": "select id, 9 as amount from orders"}]
    space.update({"datasets": both}, allow_data_loss=True)
    assert space.column("select count(*) from large") == [4]


def test_what_a_view_cannot_do_is_refused(make_space):
    space, other = make_space(SHOP), make_space("")
    refused = {
        r"Line 5: .*Line 1, column 8.*nope": view("v", "select nope from orders"),
        "Did you mean orders": view("v", "select * from ordres"),
        "read itself": view("paid", "select * from large"),
        "column 1 needs a name": view("v", "select 1 + 1"),
        "two columns id": view("v", "select * from orders a, orders b"),
        "cannot have a placeholder": view("v", "select ${day} as day"),
        "one statement": view("v", "select 1 as a; select 2 as b"),
        "one query": view("v", "delete from orders returning id"),
        "without the schema": view("v", "select * from $WS.orders"),
        "only the datasets of its own": view("v", "select * from $WS_reporting.orders"),
        "Use current_date": view("v", "select 'today'::date as day"),
        "would break the activity main/a_sum": view("totals", "select 1 as total"),
        "cannot have key": {"datasets": [{"code": "paid", "key": ["id"]}]},
        "cannot be shared": {"datasets": [{"code": "paid", "shared_with": [other.code]}]},
        "read-only": {"dtps": [{"code": "d", "activities": [{"code": "a", "target": "paid"}]}]},
        "no changes of its own": {"dtps": [{"code": "d", "triggers": [{"dataset": "paid"}]}]},
    }
    for message, body in refused.items():
        with pytest.raises(Refusal, match=message):
            space.update(body)
    lock = User.system(), space.workspace, "prod", "one", {"id": ["1"]}, "Audited"
    with pytest.raises(Refusal, match="paid is a view"):
        lock_rows(*lock, datasets=["paid"])
    space.run()
    lock_rows(*lock)
    space.update(view("v", "select id, 'today' as label from paid"))


def test_publishing_takes_views_and_their_sources_along(make_space):
    space, admin = make_space("mode: dev_prod\n" + SHOP), User.system()
    space.update({"datasets": [{"code": "limits", "columns": {"id": "int"}}]})
    space.update(view("large", "select * from paid where amount > 4 and id not in (table limits)"))
    first, _ = publish(admin, space.dtp())
    space.update(view("paid", "select * from orders where amount > 5"))
    space.run(environment="prod")
    assert space.column("table totals", environment="prod") == [12]
    assert [each.code for each in next_release(space.dtp()).view_changes] == ["view paid"]
    publish(admin, space.dtp())
    assert space.column("select amount from large", environment="prod") == [7]
    go_back(admin, first)
    assert space.column("select amount from large order by 1", environment="prod") == [5, 7]


def test_engines_and_loadings_read_views_which_keep_the_workspaces_time_zone(make_space):
    space = make_space("timezone: Asia/Tokyo\n" + SHOP)
    space.update(view("start", "select timestamptz '2026-01-01' as moment"))
    midnight = "select moment::timestamp::text from start"
    with connect_as_owner() as owner:
        owner.execute(f"drop view {space.code}.start")
        repair_views(owner, space.workspace)
    assert space.column(midnight) == ["2026-01-01 00:00:00"]
    space.workspace = space.update({"timezone": "Europe/Berlin"}).workspace
    assert space.column(midnight) == ["2026-01-01 00:00:00"]

    space.run()
    on_duckdb = {
        "target": "totals",
        "engine": "duckdb",
        "operations": [{"insert": "select max(amount) total from large"}],
    }
    loading = {"code": "B", "target": "totals", "loadings": [{"dataset": "large", "columns": {"total": "-amount"}}]}
    space.define(on_duckdb, loading, dtp="other").run("other")
    assert space.column("select total from totals order by 1") == [-7, -5, 7, 12]
    space.workspace = space.update({"mode": "dev_prod"}).workspace
    assert space.column("select count(*) from large", environment="dev") == [0]


def test_a_changed_view_makes_the_results_of_a_failed_run_stale(make_space):
    space = make_space(SHOP)
    reader = {"target": "totals", "operations": [{"insert": "select count(*) as total from large"}]}
    space.define(reader, {"code": "B", "level": 2, "operations": [{"sql": "select 1 / 0"}]}).fail()
    run = space.dtp().runs.get()
    plan = RunContext(run).plan
    refuse_if_stale(run, plan)
    space.update(view("paid", "select * from orders"))
    with pytest.raises(StaleResults, match="A read the view paid"):
        refuse_if_stale(run, plan)


def test_pages_create_show_change_and_delete_a_view(make_space):
    space = make_space(SHOP)
    space.run()
    client, new = Cast(space.workspace).client("editor"), reverse("dataset_create", args=[space.code]) + "?kind=view"
    response = client.post(new, {"code": "v", "view": "select nope from paid", "revision": 0})
    assert response.status_code == 422 and "Line 1, column 8" in response.text
    assert client.post(new, {"code": "v", "view": "select amount from paid", "revision": 0}).status_code == 302
    made = space.workspace.datasets.get(code="v")
    assert "7" in client.get(reverse("dataset_detail", args=[made.pk]), {"sort": "amount"}).context["rows"][-1][0].value
    for tab in ("columns", "usage", "edit", "history", "reporting", "files", "stewards", "sheet"):
        assert client.get(reverse(f"dataset_{tab}", args=[made.pk])).status_code < 500
    edit, query = reverse("dataset_edit", args=[made.pk]), "select id from paid"
    assert client.post(edit, {"view": query, "revision": made.revision - 1}).status_code == 409
    assert client.post(edit, {"view": query, "revision": made.revision}).status_code == 302
    assert space.column("table v") == [1, 1, 1]
    assert client.post(reverse("dataset_delete", args=[made.pk])).status_code == 302
    with pytest.raises(Exception, match="does not exist"):
        space.rows("table v")


def test_a_view_is_read_as_of_a_time_since_which_it_has_its_query(make_space):
    space = make_space(SHOP.replace("amount: int}}", "amount: int}, history: 9}"))
    site, client = Site.of(space.workspace, "prod"), Cast(space.workspace).client("viewer")

    def then(sql):
        return first_rows(site, query_as_of(site, sql, moment), 9).rows

    space.run()
    moment = timezone.now()
    space.run(parameters={"last": "100"})
    space.update({"datasets": [{"code": "paid", "description": "No new query"}]})
    assert then(f"select max(l.amount), count(*) from {space.code}.large l, paid") == [("7", "6")]
    page = reverse("dataset_detail", args=[space.workspace.datasets.get(code="large").pk])
    rows = client.get(page, {"as_of": moment.isoformat(), "sort": "amount"}).context["rows"]
    assert [row[1].value for row in rows] == ["5", "7"]
    space.update(view("paid", "select * from orders"))
    with pytest.raises(Refusal, match="paid did not have its present query"):
        then("table large")
    assert then("select count(*) as large from orders") == [("4",)]


def test_a_table_becomes_a_view_and_back(make_space):
    space, admin = make_space("mode: dev_prod\n" + SHOP), User.system()
    totals = {"code": "totals", "columns": {"total": {"type": "int", "description": "All"}}, "key": ["total"]}
    space.update({"datasets": [totals, {"code": "twice", "view": "select 2 * total as total from totals"}]})
    first, _ = publish(admin, space.dtp())
    for environment in ("dev", "prod"):
        space.run(environment=environment)
    as_view = view("totals", "select sum(amount) + 1 as total from large")
    as_view["dtps"] = [{"code": "main", "activities": [{"code": "a", "reads": ["twice"]}]}]
    with pytest.raises(DataLoss):
        space.update(as_view)
    space.define(dtp="watch", triggers=[{"dataset": "totals"}])
    with pytest.raises(Refusal, match="watch starts at each change of totals"):
        space.update(as_view, allow_data_loss=True)
    space.define(dtp="watch").update(as_view, allow_data_loss=True)
    assert space.column("table twice") == [26]
    assert space.workspace.datasets.get(code="totals", environment="dev").column_descriptions == {"total": "All"}
    with pytest.raises(DataLoss):
        publish(admin, space.dtp())
    second, _ = publish(admin, space.dtp(), consent=Consent(data_loss=True))
    assert space.column("table twice", environment="prod") == [26]
    go_back(admin, first, Consent(breaking=True))
    space.run(environment="prod")
    assert space.column("table twice", environment="prod") == [24]
    with pytest.raises(Refusal, match="would delete the rows"):
        go_back(admin, second, Consent(breaking=True))

    space.update({"datasets": [totals]})
    assert space.column("table twice") == []
    undo(
        admin,
        space.workspace,
        "dev",
        "totals",
        list_changes(space.workspace.datasets.get(code="totals", environment="dev"), 3)[2].id,
    )
    assert space.column("table twice") == [24]


def test_the_page_shows_what_a_new_query_affects_first(make_space):
    space = make_space(SHOP)
    client, large = Cast(space.workspace).client("editor"), space.workspace.datasets.get(code="large")
    edit, form = reverse("dataset_edit", args=[large.pk]), {"view": "select id from paid", "revision": large.revision}

    shown = client.post(edit, form)

    assert shown.status_code == 409 and "totals.total is made from large.amount" in shown.text
    seen = re.search('name="effects_seen" value="([^"]*)"', shown.text)[1]
    assert client.post(edit, form | {"effects_seen": seen}).status_code == 302
    large.refresh_from_db()
    table = {"row": [0], "source": ["id"], "name": ["id"], "type": ["integer"], "digits": [""]}
    assert client.post(f"{edit}?kind=table", table | {"revision": large.revision}).status_code == 302
    assert space.workspace.datasets.get(code="large").has_own_rows
