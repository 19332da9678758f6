"""Datasets that take their columns from the queries that fill them."""

import re
from functools import partial

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tasks.definition.activities import save_activity
from tasks.definition.following import save_and_follow
from tasks.production.publishing import publish
from tasks.workspace_file.exporting import export_workspace
from tasks.workspace_file.importing import import_workspace
from tests.cast import Cast, assert_accessible
from tests.tasks.api.calling import Caller
from workspaces.datasets.history.undoing import undo
from workspaces.datasets.losses import DataLoss
from workspaces.datasets.row_locks import lock_rows
from workspaces.errors import Refusal
from workspaces.models import User

CHAIN = """
datasets:
  - {code: best}
  - {code: ranked, view: select * from totals}
  - {code: totals, key: [customer]}
  - {code: orders, columns: {customer: varchar(20), amount: "decimal(12,2)", day: date}}
dtps:
  - code: main
    order: data_flow
    parameters: {since: {default: 2026-01-01}, rate: {default: "2"}}
    activities:
      - {code: best, target: best, empty: true, operations: [{insert: select * from ranked}]}
      - code: totals
        target: totals
        operations:
          - merge: select customer, sum(amount) as total, count(*) * ${rate} as points
              from ${$WS}.orders where day >= '${since}' and day >= date '${since}' group by 1
      - code: orders
        target: orders
        empty: true
        operations: [{insert: "select 'a' as customer, 5 as amount, date '2026-02-01' as day"}]
"""


def columns(space, code, environment="prod"):
    return list(space.workspace.datasets.get(code=code, environment=environment).columns.items())


def save_query(space, code, query, **options):
    dtp = space.dtp()
    document = dtp.activities.get(code=code).document | {"operations": [{"insert": query}], "empty": True}
    document.pop("parameters", None)
    saving = partial(save_activity, User.system(), dtp, code, document, None)
    return save_and_follow(User.system(), space.workspace, saving, **options)


def test_columns_follow_through_chains_and_their_values_are_guarded(make_space):
    space = make_space("")
    assert not space.update(CHAIN).warnings
    first = [("customer", "text"), ("total", "numeric"), ("points", "numeric")]
    assert columns(space, "totals") == columns(space, "best") == first
    space.run()
    assert space.rows("table best") == [("a", 5, 2)]
    exported = export_workspace(User.system(), space.workspace)
    assert not space.update(CHAIN).changes and not import_workspace(User.system(), exported).changes

    narrower = "select customer, sum(amount) as total, max(day) as last_day from orders group by 1"
    with pytest.raises(DataLoss, match=r"points of totals contains.*best\.points is made from"):
        save_query(space, "totals", narrower)
    assert (
        columns(space, "totals") == first
        and "merge" in space.dtp().activities.get(code="totals").document["operations"][0]
    )
    saved = save_query(space, "totals", narrower, allow_data_loss=True)
    assert not saved.warnings
    assert "Dataset best: added the column last_day (date)." in saved.dataset_changes
    assert space.rows("table best") == [("a", 5, None)]

    # The exported columns are older than the query in this file, which leaves the query out.
    datasets = exported[: exported.index("\ndtps:")]
    assert not import_workspace(User.system(), datasets).changes
    with pytest.raises(Refusal, match="The key names customer"):
        save_query(space, "totals", "select 1 as total", allow_data_loss=True)
    saved = save_query(space, "totals", "select nope from orders")
    assert any("totals keeps its columns" in each.message and "nope" in each.message for each in saved.warnings)

    space.update({"datasets": [{"code": "best", "columns": dict(columns(space, "best"))}]})
    save_query(space, "totals", narrower.replace("from", ", 1 as extra from"))
    assert [len(columns(space, code)) for code in ("totals", "ranked", "best")] == [4, 4, 3]


def test_several_queries_and_other_engines_give_the_columns_and_production_waits_for_a_publish(make_space):
    on_duckdb = "select * exclude (note), n / 2 as half, '${day}' as label from parts where booked >= '${day}'"
    space = make_space(
        {
            "mode": "dev_prod",
            "datasets": [{"code": "parts", "typologies": ["x", "y"]}, {"code": "wide"}],
            "dtps": [
                {
                    "code": "main",
                    "order": "data_flow",
                    "parameters": {"day": {"default": "2026-01-01"}},
                    "activities": [
                        {"code": "a", "target": "wide", "engine": "duckdb", "operations": [{"insert": on_duckdb}]},
                        {
                            "code": "x",
                            "target": "parts",
                            "typology": "x",
                            "operations": [{"insert": "select 1 as n, current_date as booked"}],
                        },
                        {
                            "code": "y",
                            "target": "parts",
                            "typology": "y",
                            "operations": [{"insert": "select 3::int8 as n, 'b' as note"}],
                        },
                    ],
                }
            ],
        }
    )
    assert columns(space, "parts", "dev") == [("n", "bigint"), ("booked", "date"), ("note", "text")]
    wide = [("n", "bigint"), ("booked", "date"), ("typology", "text"), ("half", "double"), ("label", "text")]
    assert columns(space, "wide", "dev") == wide
    publish(User.system(), space.dtp())
    save_query(space, "y", "select 3::int8 as n, 'b' as note, true as is_new")
    assert ("is_new", "boolean") in columns(space, "wide", "dev") and columns(space, "wide") == wide
    space.run(environment="prod")
    assert space.rows("select half, label from wide", environment="prod") == [(0.5, "2026-01-01")]


def test_the_dataset_form_lets_followers_follow_and_keeps_hands_off_their_columns(make_space):
    space = make_space({"datasets": [{"code": "source", "columns": {"a": "text"}}, {"code": "copy"}]})
    space.define({"target": "copy", "operations": [{"insert": "select * from source"}]})
    client = Cast(space.workspace).client("editor")

    def post(code, names, **fields):
        dataset, count = space.workspace.datasets.get(code=code), len(names)
        sources = [name if name in dataset.columns else "" for name in names]
        rows = {"row": range(count), "source": sources, "name": names, "type": ["text"] * count, "digits": [""] * count}
        return client.post(reverse("dataset_edit", args=[dataset.pk]), rows | fields | {"revision": dataset.revision})

    assert post("source", ["a", "b"]).status_code == 302
    assert columns(space, "copy") == [("a", "text"), ("b", "text")]
    assert "The columns follow the query" in post("copy", ["a"], columns_from_query="on").text
    new = {"code": "other", "dtp": "main", "sql": "select 1 + 1"}
    assert "needs a name" in client.post(reverse("activity_from_query", args=[space.code]), new).text
    assert not space.workspace.datasets.filter(code="other").exists()


def test_columns_that_follow_a_query_keep_their_history_and_their_closed_rows(make_space):
    def fill(columns):
        space.define({"code": "a", "target": "t", "empty": True})
        return save_query(space, "a", f"select 'nov' as period, {columns}", allow_data_loss=True)

    space, system = make_space({"datasets": [{"code": "t", "history": 9}]}), User.system()
    fill("1 as old")
    space.run()
    fill("2 as new")
    assert "restore the earlier query too" in undo(system, space.workspace, "prod", "t")
    assert space.rows("select period, old from t") == [("nov", 1)]

    lock_rows(system, space.workspace, "prod", "november", {"period": ["nov"]}, "Audited")
    with pytest.raises(Refusal, match="lock november"):
        fill("2 as new")
    fill("1::bigint as old, null as remark")
    space.run()
    assert space.rows("table t") == [("nov", 1, None)]


def test_a_query_that_adds_only_new_rows_may_read_its_own_target(make_space):
    space = make_space({"datasets": [{"code": "days"}]})
    query = """select n from generate_series(1, 3) n
        where n > (select coalesce(max(n), 0) from "days" where n > 0) order by n limit 2"""
    for _ in range(2):
        space.define({"target": "days", "operations": [{"insert": query}]}).run()
    assert space.column("select n from days order by 1") == [1, 2, 3]


def test_the_api_creates_views_and_datasets_that_follow_their_query(make_space):
    space, home = make_space("dtps: [{code: main}]"), "workspaces/{}/datasets"
    api = Caller(Cast(space.workspace).editor)
    made = api.post(home.format(space.code), {"definition": {"code": "t"}})
    view = api.post(home.format(space.code), {"definition": {"code": "v", "view": "select 1 as a"}})
    activity = {"code": "t", "target": "t", "operations": [{"insert": "select * from v"}]}
    api.post(f"dtps/{space.dtp().pk}/activities", {"definition": activity})
    stored = api.get(f"datasets/{made['id']}")
    assert stored["definition"] == {"code": "t", "columns": {"a": "integer"}, "columns_from_query": True}
    space.run()
    edit = {"definition": {"code": "v", "view": "select 'x' as b"}, "revision": view["revision"]}
    assert "would lose data" in api.send("PUT", f"datasets/{view['id']}", edit).json()["error"]
    api.put(f"datasets/{view['id']}", edit | {"allow_data_loss": True})
    assert columns(space, "t") == [("b", "text")]


def test_a_new_user_gets_from_a_csv_file_to_published_totals(make_space, page):
    space = make_space("")

    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).last.click()
        page.wait_for_load_state()

    def write(selector, query):
        page.wait_for_function("selector => document.querySelector(selector)?.editor", arg=selector)
        page.evaluate("([selector, text]) => document.querySelector(selector).editor.setValue(text)", [selector, query])

    Cast(space.workspace).sign_in(page, "editor").goto(reverse("dataset_load", args=[space.code]))
    content = b"Region,Amount\nnorth,10.50\nsouth,4.00\nnorth,1.25\nsouth,-2.00\n"
    file = {"name": "sales.csv", "mimeType": "text/csv", "buffer": content}
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_role("button", name="Create the dataset").click()
    press("Open sales", "link")
    press("Query", "link")
    query = "select region, sum(amount) as total, count(*) as sales from sales group by 1"
    write("#console [name=sql]", query)
    press("Save as activity")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Code", exact=True).fill("totals")
    dialog.get_by_label("Update reporting layer").check()
    assert_accessible(page)
    press("Create")
    expect(page.get_by_text("took 3 columns from its query")).to_be_visible()
    activity_url = page.url
    press("Run")
    dialog.get_by_role("button", name="Run").click()
    page.wait_for_url(re.compile(r"/runs/\d+"))
    assert space.wait(space.dtp().runs.get())["state"] == "succeeded"
    totals = space.workspace.datasets.get(code="totals")
    page.goto(reverse("dataset_reporting", args=[totals.pk]) + "?sort=region")
    expect(page.locator("tbody tr").last).to_have_text(re.compile(r"south\s*2.00\s*2"))

    page.goto(activity_url)
    write("#section-operations textarea[name]", query.replace(", count(*) as sales", ""))
    page.locator("#save").click()
    page.get_by_label("Remove these values").check()
    page.locator("#save").click()
    expect(page.get_by_text("dropped the column sales")).to_be_visible()

    press("New activity")
    press("New dataset from this query")
    expect(dialog.get_by_label("DTP")).to_have_value("main")

    page.goto(reverse("dataset_list", args=[space.code]))
    press("New view", "link")
    page.get_by_label("Code", exact=True).fill("refunds")
    write("[name=view]", "select * from sales where amount < 0")
    assert_accessible(page)
    press("Create view")
    expect(page.locator("tbody tr").last).to_have_text(re.compile(r"south\s*-2.00"))
