from playwright.sync_api import expect

from tests.cast import Cast, assert_accessible


def test_create_change_browse_and_query_a_dataset(page, house):
    Cast(house.workspace).sign_in(page, "admin")
    page.goto(f"/w/{house.code}/datasets/")
    page.get_by_role("link", name="New dataset").click()
    page.get_by_label("Code").fill("orders")
    page.get_by_label("Column name").fill("amount")
    page.get_by_label("Type", exact=True).select_option("numeric")
    page.get_by_label("Total digits").fill("9,2")
    page.get_by_role("button", name="Add column").click()
    page.keyboard.type("<i>")
    page.get_by_label("Part of the key").last.check()
    page.get_by_label("Move up").last.click()
    assert_accessible(page)
    page.get_by_role("button", name="Create dataset").click()
    expect(page.get_by_role("row")).to_contain_text(["Column", "<i> Key", "numeric(9,2)"])

    house.sql("insert into orders values ('a', 1.5), ('b', 2)")
    page.get_by_role("link", name="Edit columns").click()
    page.wait_for_load_state()
    page.get_by_label("Type", exact=True).last.select_option("integer")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("1.50 becomes 2")).to_be_visible()
    page.get_by_label("Remove these values").check()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Rows").click()
    page.get_by_label("Value").fill("b")
    expect(page.get_by_role("cell")).to_have_text(["b", "2"])
    assert_accessible(page)

    page.get_by_role("link", name="Query").click()
    page.wait_for_selector(".ace_content")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("cell")).to_have_text(["b", "2"])
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert "b,2" in download.value.path().read_text().replace('"', "")
    page.locator(".ace_content").click()
    page.keyboard.press("Control+A")
    page.keyboard.type("table orders limit 1 +")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#results")).to_contain_text("Line 1, column 23: syntax error")
    expect(page.locator(".ace_error")).to_be_visible()

    page.get_by_role("link", name="Reporting layer").click()
    page.get_by_role("button", name="Get or renew").click()
    page.get_by_role("button", name="Make a password").click()
    expect(page.get_by_label("Password", exact=True)).not_to_be_empty()
