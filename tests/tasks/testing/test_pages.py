"""The Tests tab, and a test that is made from a debug run."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from tasks.testing.saving import stored_test
from tasks.web.testing.row_text import as_text, from_text
from tests.cast import Cast, assert_accessible
from tests.tasks.api.calling import Caller
from workspaces.errors import Refusal

BODY = """
mode: dev_prod
datasets:
  - {code: orders, columns: {id: integer, region: text, amount: numeric}}
  - {code: totals, columns: {region: text, amount: numeric}}
dtps:
  - code: fill
    activities: [{code: a, target: orders, operations: [{insert: "select 1 as id, '<b>' as region, 500 as amount"}]}]
  - code: main
    parameters: {floor: {default: 0}}
    activities:
      - code: sum
        target: totals
        empty: true
        outputs: {n: {}}
        loadings: [{file: corrections}]
        operations:
          - insert: select region, sum(amount) as amount from orders where amount > ${floor} group by 1
          - sql: select setv('n', count(*)) from totals
"""


@settings(deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.fixed_dictionaries({"a": st.none() | st.text(), "b, c": st.none() | st.text(' \t\n",;nul')})))
def test_rows_survive_their_text(rows):
    assert from_text(as_text(rows)) == rows
    single = [{"a": row["a"]} for row in rows]
    assert from_text(as_text(single)) == single


def test_rows_can_be_pasted_from_a_spreadsheet():
    assert from_text("\nregion\tamount\na, b\t\n\n\t7\n") == [
        {"region": "a, b", "amount": None},
        {"region": None, "amount": "7"},
    ]
    for text, message in {"a,b\n1": "Row 1 has 1", 'a\n"1': "not closed", "a,a": "each column once"}.items():
        with pytest.raises(Refusal, match=message):
            from_text(text)


def add_rows(page, side, name, text):
    tables = page.get_by_role("region", name=f"{side} rows").locator("textarea.rows")
    before = tables.count()
    page.get_by_label(f"Add {side} rows").select_option(name)
    expect(tables).to_have_count(before + 1)
    expect(page.locator(".htmx-added, .htmx-settling")).to_have_count(0)
    tables.last.fill(text)


def test_writing_running_and_correcting_a_test(make_space, page):
    space = make_space(BODY)
    cast, dtp = Cast(space.workspace), space.dtp()
    Caller(cast.editor).send("POST", f"workspaces/{space.code}/uploads?name=corrections", b"region,amount\nx,1\n")
    cast.sign_in(page, "admin")
    page.goto(f"/dtps/{dtp.pk}/tests/")
    page.get_by_role("link", name="New test").click()
    page.wait_for_url("**/tests/edit/")
    add_rows(page, "given", "orders", "region, amont\n<b>, 10\n<b>, -3\n")
    add_rows(page, "given", "sum:", "region\tamount\nsouth\t1\n")
    add_rows(page, "expected", "totals", "region, amount\n<b>, 7\nsouth, 1.0\nwest, 2")
    page.get_by_label("Code", exact=True).fill("refunds")
    page.get_by_role("button", name="Save and run").click()
    expect(page.get_by_text("Row 1: The dataset orders has no column amont")).to_be_visible()
    expect(page.locator(".htmx-added, .htmx-settling")).to_have_count(0)
    assert_accessible(page)
    page.get_by_label("Given rows of orders").fill("region, amount\n<b>, 10\n<b>, -3\n")
    page.get_by_role("button", name="Save and run").click()
    page.wait_for_url("**/tests/")

    card = page.get_by_role("region", name="refunds", exact=True)
    expect(card).to_have_attribute("data-state", "failed", timeout=60_000)
    expect(card.locator("tbody tr").first.get_by_role("cell")).to_have_text(["<b>", "7", "<b>", "10"])
    assert_accessible(page)

    page.get_by_role("link", name="Publish").click()
    page.get_by_role("button", name="Publish to production").click()
    expect(page.get_by_text("1 test did not pass: main/refunds")).to_be_visible(timeout=60_000)
    expect(page.get_by_role("region", name="Rows of totals")).to_be_visible()

    page.get_by_role("link", name="Tests", exact=True).click()
    page.wait_for_url("**/tests/")
    page.get_by_role("button", name="Expect the actual rows").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    expect(page.locator(".htmx-added, .htmx-settling")).to_have_count(0)
    page.get_by_role("button", name="Expect them").click()
    expect(card).to_have_attribute("data-state", "passed", timeout=60_000)

    space.run("fill")
    run = space.run(actor=cast.admin, trigger="debug", parameters={"floor": "1"}).run
    page.goto(f"/runs/{run.pk}/")
    page.get_by_role("link", name="Make a test").click()
    page.wait_for_url("**/test/")
    page.get_by_role("button", name="Save and run").click()
    made = page.get_by_role("region", name=f"run_{run.pk}", exact=True)
    expect(made).to_have_attribute("data-state", "passed", timeout=60_000)
    test = stored_test(space.dtp(), f"run_{run.pk}")
    assert test["given"] == {"orders": [{"id": "1", "region": "<b>", "amount": "500"}]}
    assert (test["parameters"], test["expect_outputs"]) == ({"floor": "1"}, {"sum": {"n": "2"}})

    listed = cast.client("viewer").get(f"/w/{space.code}/runs/").context["page"]
    assert [each.test for each in listed] == [None, None]


def test_the_form_keeps_what_it_does_not_show_and_loses_no_edit(make_space):
    test = {
        "code": "..",
        "only": ["sum"],
        "parameters": {"floor": ""},
        "given": {"orders": [{"id": "1"}, {"region": "null", "amount": None}]},
        "sources": [{"activity": "sum", "types": {"amount": "integer"}, "rows": [{"amount": "1"}]}],
        "expect": {"totals": [{}]},
    }
    space = make_space(BODY)
    cast, url = Cast(space.workspace), f"/dtps/{space.dtp().pk}/tests/edit/?test=.."
    edit = {"definition": {"code": "main", "tests": [test]}, "revision": 1}
    Caller(cast.editor).put(f"dtps/{space.dtp().pk}", edit)
    client = cast.client("editor")
    form = client.get(url).context["form"]
    fields = {name: value or "" for name, value in form.initial.items()}
    for table in form.tables:
        fields.setdefault(f"{table.side}_name", []).append(table.name)
        fields.setdefault(f"{table.side}_rows", []).append(table.text.replace("\n", "\r\n"))

    assert client.post(url, fields | {"description": "First"}).status_code == 302
    assert stored_test(space.dtp(), "..") == test | {"description": "First"}
    stale = client.post(url, fields | {"description": "Second"})
    assert stale.status_code == 409
    assert "First" in stale.text
    assert client.post(url, fields | {"more": "globls: {}"}).status_code == 422
