"""An export from its form to its download, in a browser."""

from playwright.sync_api import expect

from tests.cast import assert_accessible
from tests.installation import wait_for
from tests.tasks.exports.reports import LEDGER, bytes_of
from tests.tasks.web.workbench.browsing import Bench
from tests.tasks.web.workbench.test_in_browser import add_operation, click, write


def test_an_analyst_builds_a_workbook_and_downloads_it(make_space, make_landing, page):
    space = make_space(LEDGER)
    landing, bench = make_landing(space.workspace), Bench(space, {})
    bench.sign_in(page, "editor").goto(bench.url())
    add_operation(page, "Export")
    write(page, "Query", "select 1 as one")
    click(page, "Add sheet")
    page.get_by_label("Name of sheet 2").fill("Second")
    write(page, "Query of sheet 2", "select 20 + 22 as answer")
    page.get_by_label("Deliver to a store").select_option(landing.name)
    click(page, "Preview sheet 2")
    expect(page.locator("#preview")).to_contain_text("42")
    assert_accessible(page)
    click(page, "Save")
    wait_for(lambda: "operations" in bench.stored())
    sheets = {"Rows": "select 1 as one", "Second": "select 20 + 22 as answer"}
    export = {"file": "report.xlsx", "sheets": sheets, "connection": landing.name}
    assert bench.stored()["operations"] == [{"export": export}]
    assert bench.open().submit({"operations.0.export.sheets.1.name": "P/L"}).status == 422

    result = space.run()
    page.goto(f"/runs/{result['id']}/")
    expect(page.locator("#files")).to_contain_text("Delivered")
    assert_accessible(page)
    with page.expect_download() as download:
        click(page, "report.xlsx", "link")
    delivered = (landing.folder / "report.xlsx").read_bytes()
    assert download.value.path().read_bytes() == delivered == bytes_of(result["files"][0])
