from decimal import Decimal

from playwright.sync_api import expect

from tests.cast import assert_accessible


def open_grid(page, table):
    table.books.sign_in(page, "editor")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"/datasets/{table.dataset.pk}/")
    page.get_by_role("link", name="Edit rows").click()
    expect(page.locator("#cell-editor")).to_be_focused()
    expect(page.get_by_label("As of")).to_have_count(0)


def press(page, *keys):
    """Press keys. A key in a list is text to type."""
    for key in keys:
        page.keyboard.type(key[0]) if isinstance(key, list) else page.keyboard.press(key)


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    press(page, "Control+v")


def save(page, comment="Agreed"):
    page.get_by_label("Comment").fill(comment)
    press(page, "Enter")
    expect(page.locator("#draft-status")).to_have_text("No changes")


def test_typing_pasting_and_correcting_by_keyboard(page, mapping):
    open_grid(page, mapping)
    press(page, "ArrowRight", ["<b>Bank"], "Tab", ["ten"], "Enter", "F2", ["s"], "Enter", ["Dropped"], "Escape")
    press(page, "Control+-", "ArrowDown", "Home")
    paste(page, '4\t"Two\nlines ""x"""\t1.234,5\r\n5\t"A"\t\r\n')
    expect(page.locator("td.invalid")).to_have_text(["ten"])
    expect(page.locator("tr.added td.number")).to_have_text(["1234.50", ""])
    assert_accessible(page)
    press(page, "Control+s")
    expect(page.get_by_role("alert")).to_contain_text("column share: 'ten' is not a number.")
    press(page, "Enter")
    expect(page.locator("#cell-status")).to_have_text("'ten' is not a number.")
    press(page, ["10"], "ArrowUp", "Shift+ArrowDown", "Control+d", "Control+z")
    expect(page.locator("#cell-status")).to_have_text("2 rows × 1 column. Sum: 12.00")
    press(page, "Home", "Shift+ArrowRight", "Control+c")
    assert page.evaluate("navigator.clipboard.readText()") == "1\t<b>Bank\n"
    press(page, "Control+s")
    expect(page.get_by_role("dialog")).to_contain_text("2 rows added, 2 rows changed, 1 row deleted")
    assert_accessible(page)
    save(page)
    assert mapping.rows() == [
        ("1", "<b>Bank", 10),
        ("2", "Stocks", 2),
        ("4", 'Two\nlines "x"', Decimal("1234.5")),
        ("5", '"A"', None),
    ]
    expect(page.locator(".sheet tbody th")).to_have_text(["1", "2", "3", "4", "+"])
    press(page, "Escape", "Shift+Tab")
    expect(page.locator("#cell-editor")).not_to_be_focused()


def test_the_grid_has_the_focus_as_soon_as_the_review_closes(page, mapping):
    open_grid(page, mapping)
    press(page, "ArrowRight", ["Bank"], "Enter")
    page.get_by_role("button", name="Review").click()
    expect(page.get_by_label("Comment")).to_be_focused()
    # One script does both, so that no later event can move the focus in between.
    close = "dialog => { dialog.close(); return document.activeElement.id }"
    assert page.get_by_role("dialog").evaluate(close) == "cell-editor"


def test_a_draft_survives_paging_sorting_filtering_and_a_reload(page, editable):
    rows = "select n, 'note ' || n, 'actual' from generate_series(1, 1200) n"
    table = editable({"id": "integer", "__proto__": "text"}, ["id"], rows, typologies=["actual", "budget"])
    open_grid(page, table)
    press(page, "ArrowRight", ["first"], "Enter", "Control+ArrowDown")
    paste(page, "a\nb\n")
    expect(page.locator("#toasts")).to_contain_text("past the end of this page")
    page.get_by_role("link", name="Next").click()
    page.get_by_role("cell", name="note 1002").dblclick()
    press(page, ["!"], "Enter")
    page.get_by_role("button", name="__proto__").click()
    expect(page.locator("td.changed")).to_have_text(["first", "note 1002!"])
    page.get_by_label("Value", exact=True).fill("budget")
    expect(page.get_by_text("No stored row matches")).to_be_visible()
    page.get_by_role("button", name="Add row").click()
    paste(page, "".join(f"{n}\tplan\n" for n in range(1, 3001)))
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.locator("#draft-status")).to_have_text("3,002 rows not saved")
    press(page, "Control+s")
    save(page)
    assert len(table.rows()) == 4200
    assert table.rows()[:2] == [(1, "first", "actual"), (1, "plan", "budget")]
    assert (1002, "note 1002!", "actual") in table.rows()


def test_stale_rows_are_shown_beside_the_stored_ones_and_nothing_is_lost(page, mapping):
    page.emulate_media(color_scheme="dark")
    open_grid(page, mapping)
    press(page, "ArrowRight", ["Bank"], "Enter", ["Goods"], "Enter", ["Loans"], "Enter")
    paste(page, "Line\tAccount\nEquity\t4\n")
    press(page, "Control+s")
    page.get_by_label("Comment").fill("Agreed")
    mapping.sql("update $T set share = 7 where account <> '2'; delete from $T where account = '2'")
    mapping.sql("insert into $T values ('4', 'Capital', 8)")
    press(page, "Enter")
    conflicts = page.get_by_role("region", name="Conflicts")
    expect(conflicts.locator("tbody").first.get_by_role("row")).to_contain_text(["changed", "1.00 7.00", "Cash Bank"])
    assert_accessible(page)
    conflicts.get_by_role("button", name="Keep stored").nth(2).click()
    expect(conflicts.locator("tbody")).to_have_count(3)
    page.get_by_role("button", name="Keep all mine").click()
    expect(page.get_by_label("Comment")).to_have_value("Agreed")
    save(page)
    assert mapping.rows() == [("1", "Bank", 7), ("2", "Goods", 2), ("3", "Debt", 7), ("4", "Equity", 8)]
