import json

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tasks.lineage.report import through
from tasks.lineage.walking import Lineage
from tasks.web.lineage import diagram
from tasks.web.lineage.page import QUICK_QUERIES
from tests.cast import Cast, assert_accessible
from tests.spaces import Space
from tests.workspaces.history.ledger import load_rows
from workspaces.models import User

HOST = """
datasets:
  - {code: orders, columns: {id: integer, region: text, amount: numeric, note: text}, shared_with: [$GUEST]}
  - {code: paid, view: "select region, amount as received from orders where amount > 0"}
  - {code: totals, columns: {region: text, total: numeric}}
  - {code: forecast, description: Our outlook, columns: {total: {type: numeric, description: In euros}}}
templates: [{code: nothing, sql: select 'needle in a template'}]
dtps:
  - code: main
    activities:
      - code: totals
        target: totals
        update_reporting: true
        operations:
          - insert: |
              select region,
                sum(received) as total -- a "<b>Needle</b>" in a query
              from paid group by 1
          - export: {file: totals.csv, query: select total from totals}
  - code: plan
    description: Looks three months ahead
    activities:
      - {code: forecast, target: forecast, reads: [totals], operations: [{python: "write([])"}]}
"""
GUEST = """
datasets: [{code: secret_margins, columns: {margin: numeric}}]
dtps:
  - code: secret_dtp
    activities:
      - code: secret_step
        target: secret_margins
        operations: [{insert: "select amount / 2 as margin from ${$HOST}.orders -- needle"}]
"""


@pytest.fixture(scope="module")
def world(installation):
    guest = Space("name: Guest")
    host = Space(HOST.replace("$GUEST", guest.code))
    guest.update(GUEST.replace("$HOST", host.code))
    load_rows(host.workspace, "prod", "orders", "id,region,amount,note\n1,north,5,\n")
    return host, guest, Cast(host.workspace)


def links(reader, space, name=None, environment="prod"):
    lineage = Lineage(reader, space.workspace, environment)
    reached = lineage.around(lineage.find(name)) if name else lineage.everything()
    return [tuple(end and end.describe(space.code) for end in (hop.source, hop.target)) for hop, _, _ in reached]


def test_the_graph_leads_from_files_to_the_reporting_layer_and_exports(world):
    host, _, cast = world
    (file, first), *rest = links(cast.viewer, host)
    assert file.endswith("(loaded file)")
    assert first == "orders"
    assert rest == [
        ("orders", "paid"),
        ("paid", "totals"),
        ("totals", "totals.csv (export)"),
        ("totals", "totals (reporting layer)"),
        ("totals", "forecast"),
    ]


def test_other_workspaces_are_named_only_to_those_who_may_see_them(world, installation):
    host, guest, cast = world
    assert ("orders.amount", f"{guest.code}.secret_margins.margin") in links(cast.root, host, "orders.amount")
    page = cast.client("viewer").get(reverse("dataset_lineage", args=[host.code]), {"focus": "orders.amount"}).text
    printed = installation.cli("lineage", host.code, "orders.amount", "--json", "--as", cast.viewer.username).stdout
    for text in (page, printed):
        assert "It also reaches 1 activity in 1 workspace that you may not see." in text
        assert "secret_" not in text
        assert guest.code not in text
    assert json.loads(printed)["hops"][0]["target"]["changed_at"]
    assert links(Cast(guest.workspace).viewer, guest, "secret_margins.margin") == [
        (f"{host.code}.orders.amount", "secret_margins.margin"),
        (None, f"{host.code}.orders.amount"),
    ]


def test_lineage_follows_a_save_and_production_shows_what_is_published(make_space, installation):
    space = make_space(
        "mode: dev_prod\ndatasets: [{code: a, columns: {x: text, y: text}}, {code: b, columns: {z: text}}]"
    )
    space.define({"target": "b", "operations": [{"insert": "select x as z from a"}]})
    assert links(User.system(), space, "b.z", "dev") == [("a.x", "b.z")]
    assert installation.cli("publish", space.code, "main").returncode == 0
    space.define({"target": "b", "operations": [{"insert": "select y as z from a"}]})
    assert links(User.system(), space, "b.z", "dev") == [("a.y", "b.z")]
    assert links(User.system(), space, "b.z", "prod") == [("a.x", "b.z")]
    lineage = Lineage(User.system(), space.workspace, "prod")
    assert through(lineage.everything()[0].hop, space.code) == "main/A, operation 1 (insert)"


def test_changing_a_column_first_shows_what_it_affects(world):
    host, _, cast = world
    orders, client = host.workspace.datasets.get(code="orders"), cast.client("editor")

    def save(columns, **more):
        rows = {"row": range(len(columns)), "source": list(columns), "name": list(columns), "type": columns.values()}
        form = {key: list(values) for key, values in rows.items()} | {"digits": [""] * len(columns)}
        return client.post(reverse("dataset_edit", args=[orders.pk]), form | {"revision": orders.revision, **more})

    changed = orders.columns | {"amount": "double"}
    shown = save(changed)
    assert shown.status_code == 409
    assert "totals.total is made from paid.received by main/totals, operation 1 (insert)." in shown.text
    assert "totals.total may be read by plan/forecast" in shown.text
    assert "1 activity in 1 workspace that you may not see" in shown.text
    assert "secret_" not in shown.text
    assert "totals.region" not in shown.text
    assert host.workspace.datasets.get(code="orders").columns == orders.columns
    assert save(changed, effects_seen=shown.context["form"].fingerprint).status_code == 302
    orders.refresh_from_db()
    assert save({name: kind for name, kind in changed.items() if name != "note"}).status_code == 302


def test_search_shows_the_matching_line_of_what_the_reader_may_see(world):
    client = world[2].client("viewer")

    def search(text):
        return client.get(reverse("search"), {"q": text}).text

    found = search("needle")
    assert "main, operation 1, line 2" in found
    assert "sum(received) as total -- a &quot;&lt;b&gt;<mark>Needle</mark>&lt;/b&gt;" in found
    assert "<mark>needle</mark> in a template" in found
    assert "secret_" not in found + search("margin")
    assert "line 2" in search('a "<b>')
    assert "view, line 1" in search("amount > 0")
    assert "paid.received" in search("RECEIV")
    assert "orders.region" in search("orders.re")
    assert "Looks three <mark>months</mark> ahead" in search("months")
    assert "Our <mark>outlook</mark>" in search("outlook")
    assert "In <mark>euros</mark>" in search("EUROS")
    assert "Nothing matches" in search("numeric")


def test_among_many_queries_the_page_of_a_column_comes_before_its_diagram(make_space, page):
    space = make_space({"datasets": [{"code": code, "columns": {"id": "integer"}} for code in ("source", "copy")]})
    copying = {"target": "copy", "operations": [{"insert": "select id + 1 as id from source"}]}
    space.define(copying, *({"code": f"idle_{number}"} for number in range(QUICK_QUERIES)))
    cast, url = Cast(space.workspace), f"{reverse('dataset_lineage', args=[space.code])}?focus=copy.id"
    assert "id + 1" not in cast.client("viewer").get(url).text
    cast.sign_in(page, "viewer").goto(url)
    expect(page.get_by_role("table", name="Hops")).to_contain_text("id + 1")
    expect(page.locator(".lineage .focus")).to_have_attribute("tabindex", "0")


def test_the_page_works_by_keyboard_and_groups_a_large_workspace(world, page, monkeypatch):
    host, _, cast = world
    url = reverse("dataset_lineage", args=[host.code])
    cast.sign_in(page, "viewer")
    page.goto(url)
    assert_accessible(page)
    page.get_by_label("Dataset or column").fill("totals.total")
    page.keyboard.press("Enter")
    expect(page.get_by_role("table", name="Hops")).to_contain_text("sum(received)")
    expect(page.get_by_role("table", name="Hops")).to_contain_text("followed through a Python script.")
    assert_accessible(page)
    page.get_by_role("link", name="Whole workspace").focus()
    for key in ("Tab", "ArrowLeft", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("paid")
    expect(page.get_by_role("navigation", name="Columns").locator("[aria-current]")).to_have_text("received")

    monkeypatch.setattr(diagram, "MAX_BOXES", 6)
    client = cast.client("viewer")
    assert "?dtp=plan" in client.get(url).text
    assert "totals.csv" not in client.get(url, {"dtp": "plan"}).text
    assert "has no column nope" in client.get(url, {"focus": "orders.nope"}).text
