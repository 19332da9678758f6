import json
from urllib.parse import urlencode

from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from tests.cast import Cast, assert_accessible
from tests.installation import wait_for
from tests.tasks.api.calling import Caller
from workspaces.datasets.browsing import QUICK_ROWS, is_large
from workspaces.warehouse.catalog import Table


def test_a_change_is_found_from_its_row_and_undone(ledger, page):
    code, cast = ledger.new(key=["id"]), Cast(ledger.workspace)
    ledger.load(code, "1,10 2,20")
    ledger.load(code, "1,15 3,30")
    cast.sign_in(page, "editor")
    page.goto(reverse("dataset_detail", args=[ledger.dataset(code).pk]))
    page.get_by_title("History of this row").first.click()
    expect(page.locator("del")).to_have_text("10")
    page.locator("#results").get_by_role("link", name="Change ").first.click()
    expect(page.get_by_text("1 added, 1 removed, 1 changed")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("link", name="Rows before it").click()
    expect(page.locator("tbody td:last-child")).to_have_text(["10", "20"])
    page.go_back()
    page.get_by_role("button", name="Undo").click()
    page.get_by_label("Comment").fill("Wrong file")
    page.locator("#dialog").get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Wrong file")).to_be_visible()
    assert ledger.column(f"select amount from {code} order by id") == [10, 20]
    page.goto(reverse("dataset_history_space", args=[ledger.code]))
    expect(page.get_by_role("link", name=code)).to_be_visible()
    run = ledger.write(code, "delete from $T", reads=[code])
    page.goto(f"{reverse('run_detail', args=[run['id']])}?step={run.run.steps.get(code='A').pk}")
    page.locator("#versions").get_by_role("link").last.click()
    expect(page.get_by_text("was not kept")).to_be_visible()


def test_every_reader_takes_a_time(ledger, installation, tmp_path):
    code, cast = ledger.new(), Cast(ledger.workspace)
    ledger.load(code, "1,111")
    moment, pk, sql = timezone.now().isoformat(), ledger.dataset(code).pk, f"select * from {code}"
    ledger.load(code, "2,222")
    client, caller = cast.client("viewer"), Caller(cast.viewer)
    installation.cli("dump", ledger.code, code, tmp_path / "rows.csv", "--as-of", moment, check=True)
    answers = [
        client.post(
            reverse("dataset_console", args=[ledger.code]), {"sql": sql, "as_of": moment}, HTTP_HX_REQUEST="true"
        ),
        client.post(reverse("dataset_query_export", args=[ledger.code]), {"sql": sql, "as_of": moment}),
        client.get(reverse("dataset_export", args=[pk]), {"format": "csv", "as_of": moment, "sort": "amount"}),
        caller.send("GET", f"datasets/{pk}/rows?as_of={moment.replace('+00:00', 'Z')}"),
        caller.send("POST", f"workspaces/{ledger.code}/query", {"sql": sql, "as_of": moment}),
    ]
    for text in [(tmp_path / "rows.csv").read_text(), *(each.getvalue().decode() for each in answers)]:
        assert ("111" in text, "222" in text) == (True, False), text
    shown = installation.cli("history", ledger.code, code, "--change", ledger.changes(code)[0].id, "--json", check=True)
    assert json.loads(shown.stdout)["changes"][0]["rows"] == [
        {"before": ["1", "111"], "after": None},
        {"before": None, "after": ["2", "222"]},
    ]


def test_pages_of_a_large_dataset_appear_before_their_rows(ledger, page):
    code, cast = ledger.new(key=["id"], history=1), Cast(ledger.workspace)
    ledger.write(code, f"insert into $T select n, n from generate_series(1, {QUICK_ROWS + 1000}) as n")
    ledger.write(code, "update $T set amount = 0.125 where id = 7")
    change, pk = ledger.changes(code)[0], ledger.dataset(code).pk
    rows, history = reverse("dataset_detail", args=[pk]), reverse("dataset_history", args=[pk])
    # The number of rows comes from statistics, which PostgreSQL publishes a little later.
    wait_for(lambda: is_large(Table.declared(ledger.site.schema, ledger.dataset(code))))
    client = cast.client("viewer")
    cast.sign_in(page, "viewer")
    assert "Reading the rows" not in client.get(rows).text
    for url, first_cells in {
        f"{rows}?sort=amount": ["7", "0.125"],
        f"{rows}?{urlencode({'as_of': change.just_before.isoformat(), 'q': 7})}": ["7", "7"],
        f"{history}?change={change.id}": ["Changed", "7", "7 0.125"],
        f"{history}row/?key=7": ["Changed", "7", "7 0.125"],
    }.items():
        assert "Reading the rows" in client.get(url).text
        page.goto(url)
        expect(page.locator("#results tbody tr").first.locator("td")).to_have_text(first_cells)
    url = f"{reverse('dataset_sheet', args=[pk])}?sort=amount"
    assert "Reading the rows" in cast.client("editor").get(url).text
    cast.sign_in(page, "editor").goto(url)
    expect(page.get_by_label("id, row 1", exact=True)).to_have_value("7")
