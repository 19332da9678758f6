import re
from datetime import date

from django.conf import settings
from playwright.sync_api import expect

from tests.cast import Cast, assert_accessible, unique
from tests.workspaces.history.ledger import load_rows
from variables.globals import find_global
from variables.grants import grant
from workspaces.models import User

LEDGER = {
    "code": "ledger",
    "columns": {"day": "date", "entity": "text", "account": "text", "amount": "numeric"},
    "typologies": ["actual", "budget"],
}
ACCOUNTS = {"code": "accounts", "columns": {"account": "text", "line": "text"}, "key": ["account"]}
POSTINGS = """select date '${bizdate}' as day, 'DE' as entity, account, amount
from (values ('5100', 100), ('6000', 200), ('6000', 400)) as posting(account, amount)"""
TOTALS = """select '${month}' as month, entity, line, sum(amount) as total
from ledger join accounts using (account)
where typology = 'actual' and date_trunc('month', day) = '${month}'
group by entity, line"""


def click(page, name, role="button"):
    page.wait_for_load_state()
    page.get_by_role(role, name=name, exact=True).last.click()


def write(page, label, text):
    page.locator(".editor", has=page.get_by_label(label, exact=True)).click()
    page.keyboard.insert_text(text)


def add_operation(page, kind):
    click(page, re.compile("^Operations"), "tab")
    page.get_by_text("Add operation").click()
    click(page, re.compile(f"^{kind} "))


def tab_to(page, locator, key="Tab"):
    expect(locator).to_be_attached()
    page.wait_for_load_state()
    element = locator.element_handle()
    for _ in range(90):
        if element.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press(key)
    raise AssertionError(f"{key} never reaches {locator}")


def test_the_tutorial_with_the_mouse(make_space, page):
    space = make_space({"datasets": [LEDGER, ACCOUNTS]})
    load_rows(space.workspace, "prod", "accounts", "account,line\n5100,Cost of sales\n6000,Operating costs\n")
    space.define({"target": "ledger", "typology": "actual", "operations": [{"insert": POSTINGS}]}).run()
    cast = Cast(space.workspace)
    cast.sign_in(page, "admin").goto(f"/w/{space.code}/")
    click(page, "Datasets", "link")
    click(page, "New dataset", "link")
    page.get_by_label("Code", exact=True).fill("month_totals")
    columns = {"month": "date", "entity": "text", "line": "text", "total": "numeric"}
    for number, (name, kind) in enumerate(columns.items()):
        if page.get_by_label("Column name").count() == number:
            click(page, "Add column")
        page.get_by_label("Column name").nth(number).fill(name)
        page.get_by_label("Type", exact=True).nth(number).select_option(kind)
        page.get_by_label("Part of the key").nth(number).set_checked(name != "total")
    page.get_by_label("History").fill("forever")
    click(page, "Create dataset")
    expect(page.get_by_role("heading", name="month_totals", exact=True)).to_be_visible()

    dialog = page.get_by_role("dialog")
    click(page, "Data Transformation Packages", "link")
    click(page, "New DTP")
    dialog.get_by_label("Code").fill("my_close")
    click(page, "Create")
    expect(page.get_by_text("No activities yet")).to_be_visible()
    page.get_by_label("More for this DTP").click()
    click(page, "DTP properties")
    click(page, "+ Add parameter")
    dialog.get_by_label("Name").fill("month")
    dialog.get_by_label("Default", exact=True).fill("${month_first_day(yyyy-MM-dd,0)}")
    assert_accessible(page)
    click(page, "Save")
    expect(dialog).to_be_hidden()

    click(page, "New activity")
    dialog.get_by_label("Code").fill("totals")
    dialog.get_by_label("Target dataset").select_option("month_totals")
    click(page, "Create")
    write(page, "Slice", "month = '${month}'")
    page.get_by_label("Empty dataset").check()
    expect(page.get_by_role("group", name="Parameter month")).to_contain_text(re.compile(r"Today: \d+-\d+-01"))
    assert_accessible(page)
    add_operation(page, "Insert")
    write(page, "Query of operation 1", TOTALS)
    click(page, "Preview operation 1")
    expect(page.get_by_role("cell", name="600")).to_be_visible()

    click(page, "+ Add parameter")
    page.get_by_label("Output name").fill("written")
    add_operation(page, "SQL")
    page.locator(".editor", has=page.get_by_label("Code of operation 2")).click(button="right")
    click(page, "Set cross-node parameters", "menuitem")
    expect(page.locator("[name='operations.1.sql']")).to_have_value("select setv('written', 0);")
    page.keyboard.insert_text("(select count(*) from month_totals where month = '${month}')")
    click(page, "OK")
    expect(page.get_by_text("Saved totals.")).to_be_visible()
    assert_accessible(page)

    click(page, "New activity")
    dialog.get_by_label("Code").fill("verify")
    click(page, "Create")
    expect(page.get_by_role("heading", name="verify")).to_be_visible()
    page.get_by_label("Upstreams", exact=True).fill("totals")
    click(page, "Add to Upstreams")
    expect(page.get_by_label("Remove totals from Upstreams")).to_be_visible()
    add_operation(page, "Check")
    write(page, "Query of operation 1", "select 'no rows' as problem where ${n} = 0")
    page.get_by_label("Type of n").select_option("Cross-node")
    page.locator("select[aria-label='Value of n']").select_option("totals › written")
    click(page, "OK")
    expect(page.get_by_text("Saved verify.")).to_be_visible()

    click(page, "Plan", "link")
    expect(page.get_by_role("cell", name="Waits for totals (upstream)")).to_be_visible()
    assert_accessible(page)
    click(page, "Run")
    dialog.get_by_role("button", name="Run").click()
    expect(page.locator("#run-state")).to_have_text("Succeeded")
    open_under_datasets(page, "month_totals")
    expect(page.get_by_role("cell", name="600")).to_be_visible()
    close_and_correct_the_month(page, space)
    answer_the_auditor(page, cast.admin)


def open_under_datasets(page, name):
    click(page, "Datasets", "link")
    click(page, name, "link")


def confirm(page, button, **fields):
    dialog = page.get_by_role("dialog")
    for label, text in fields.items():
        dialog.get_by_role("textbox", name=label).fill(text)
    dialog.get_by_role("button", name=button, exact=True).click()
    expect(dialog).to_be_hidden()


def close_and_correct_the_month(page, space):
    open_under_datasets(page, "Locks")
    click(page, "New lock")
    rows = f"month={space.column('select month from month_totals')[0]:%Y-%m}"
    confirm(page, "Close rows", Name="reported", Rows=rows, Datasets="month_totals", Reason="Sent to the board")
    open_under_datasets(page, "accounts")
    click(page, "Edit rows", "link")
    page.locator(".sheet td", has_text="Cost of sales").click()
    page.keyboard.type("Operating costs\n")
    click(page, "Review and save")
    confirm(page, "Save", Comment="Freight is an operating cost")
    assert "reported" in space.fail("my_close")["error"]
    open_under_datasets(page, "Locks")
    click(page, "Reopen")
    confirm(page, "Reopen", Reason="Late correction")
    space.run("my_close")
    click(page, "Close again")
    confirm(page, "Close rows", Reason="Corrected")


def answer_the_auditor(page, author):
    open_under_datasets(page, "month_totals")
    page.get_by_title("History of this row").click()
    expect(page.locator("td:has(del)")).to_have_text("600 700")
    page.get_by_role("link", name=re.compile(r"^Run \d")).first.click()
    click(page, "totals", "link")
    page.locator("#versions tr", has_text="accounts").get_by_role("link").click()
    change = page.get_by_role("region", name=re.compile(r"^Change \d"))
    expect(change).to_contain_text(re.compile(f"Freight is an operating cost.*{author}", re.DOTALL))
    expect(change.locator("td:has(del)")).to_have_text("Cost of sales Operating costs")
    open_under_datasets(page, "month_totals")
    click(page, "History", "link")
    page.locator("tbody th a").first.click()
    click(page, "Rows before it", "link")
    expect(page.locator("tbody td:last-child")).to_have_text(["100", "600"])


def test_a_query_completes_the_functions_of_its_engine(bench, page):
    work = bench({"target": "orders", "engine": "duckdb"})
    work.sign_in(page, "editor").goto(work.url())
    add_operation(page, "Insert")
    write(page, "Query of operation 1", "select list_aggrega")
    page.keyboard.press("Control+Space")
    expect(page.locator(".ace_autocomplete")).to_contain_text("list_aggregate")


def test_completion_selects_the_dataset_even_if_its_name_arrives_late(bench, page):
    work, held = bench({"target": "orders"}), []
    work.sign_in(page, "editor").goto(work.url())
    names = f"**{page.locator('[data-names]').get_attribute('data-names')}"
    page.route(names, lambda route: held.append(route))
    add_operation(page, "Insert")
    write(page, "Query of operation 1", "select 1 from tota")
    with page.expect_request(names):
        page.keyboard.press("Control+Space")
    # Ace keeps a selection once it has shown it for half a second.
    page.wait_for_timeout(1500)
    held.pop().continue_()
    expect(page.locator(".ace_autocomplete")).to_contain_text("pg_total_relation_size")
    expect(page.locator(".ace_autocomplete")).to_contain_text("totals")
    page.keyboard.press("Enter")
    expect(page.locator("[name='operations.0.insert']")).to_have_value("select 1 from totals")


def test_the_main_path_with_the_keyboard(bench, page):
    work, keys = bench({"code": ".."}), page.keyboard
    work.sign_in(page, "editor").goto(work.dtp_url())
    tab_to(page, page.get_by_label("New activity"))
    keys.press("Enter")
    expect(page.get_by_role("dialog").get_by_label("Code")).to_be_focused()
    keys.type("$(x);#%s\n")
    expect(page.get_by_role("heading", name="$(x);#%s")).to_be_visible()
    tab_to(page, page.get_by_role("tab", name="Loadings"))
    keys.press("ArrowRight")
    tab_to(page, page.locator("[data-row='add operations']"))
    keys.press("Enter")
    tab_to(page, page.get_by_role("button", name="SQL Any SQL"), "ArrowDown")
    keys.press("Enter")
    code = page.locator("[name='operations.0.sql']")
    expect(page.locator(".editor").get_by_label("Code of operation 1")).to_be_focused()
    keys.type("select 1 from tota")
    keys.press("Control+Space")
    expect(page.locator(".ace_autocomplete")).to_contain_text("totals")
    keys.type("\n;")
    keys.press("Shift+F10")
    keys.press("Enter")
    expect(code).to_have_value("select 1 from totals;\nselect setv('name', 0);")
    expect(page.locator("#warnings")).to_contain_text("setv names name")
    expect(page.locator(".ace_gutter-cell.ace_warning")).to_have_text("2")
    keys.press("Control+s")
    expect(page.get_by_text("with 1 warning")).to_be_visible()
    expect(page.locator(".editor").get_by_label("Code of operation 1")).to_be_focused()
    keys.press("Control+z")
    expect(code).to_have_value("select 1 from totals;")
    keys.press("Control+s")
    expect(page.get_by_text("Saved $(x);#%s.", exact=True)).to_be_visible()
    keys.press("Escape")
    tab_to(page, page.get_by_role("button", name="Run", exact=True), "Shift+Tab")
    keys.press("Enter")
    tab_to(page, page.get_by_role("dialog").get_by_role("button", name="Run"))
    keys.press("Enter")
    expect(page.locator("#run-state")).to_have_text("Succeeded")


def test_unsaved_work_survives(bench, page):
    work = bench({"operations": [{"sql": "select\nnope"}]}, {"code": "B"})
    work.sign_in(page, "editor").goto(f"{work.url()}?section=operations")
    click(page, "Preview operation 1")
    expect(page.locator(".ace_gutter-cell.ace_error")).to_have_text("2")
    click(page, "Activity properties", "tab")
    description, held = page.get_by_label("Description", exact=True), []

    # Text that is typed during a request is still there after the response.
    page.route(re.compile(r"/activities/\d+/(\?|$)"), lambda route: held.append(route), times=1)
    with page.expect_request(re.compile(r"/activities/\d+/(\?|$)")):
        page.get_by_label("Target dataset").select_option("totals")
    description.fill("Typed meanwhile")
    held[0].continue_()
    page.get_by_label("Typology").select_option("actual")
    expect(description).to_have_value("Typed meanwhile")

    page.once("dialog", lambda question: question.dismiss())
    click(page, "B", "link")
    cookies = page.context.cookies()
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    click(page, "Save")
    expect(page.get_by_text("Your sign-in has expired")).to_be_visible()
    page.context.add_cookies(cookies)
    click(page, "Save")
    expect(page.get_by_text("Saved A.")).to_be_visible()
    assert work.stored()["description"] == "Typed meanwhile"

    click(page, "Loop", "tab")
    click(page, "B", "link")
    expect(page).to_have_url(f"{work.url('B')}?section=loop")
    page.go_back()
    expect(page.get_by_role("heading", name="A", exact=True)).to_be_visible()


def test_a_lock_goes_when_the_window_regains_the_focus_after_a_grant(bench, shop, page):
    name = unique("rate")
    shop.update({"globals": [{"name": name, "value": "0.8765", "controlled": True}]})
    loading = {"dataset": "orders", "where": f"amount > ${{{name}}}", "columns": {"id": "id"}}
    work = bench({"target": "orders", "loadings": [loading]})
    work.sign_in(page, "editor").goto(f"{work.url()}?section=loadings&pane=1")
    expect(page.get_by_role("link", name="Request Permissions")).to_have_attribute("target", "_blank")
    assert_accessible(page)
    grant(User.system(), [find_global(name)], work.editor, date(2999, 1, 1))
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_label(f"Value of {name}")).to_have_value("0.8765")


def test_a_template_s_task_parameters_appear_as_they_are_typed(bench, page):
    work = bench({})
    work.sign_in(page, "editor").goto(f"/w/{work.workspace.code}/templates/")
    click(page, "New template")
    page.get_by_role("dialog").get_by_label("Code").fill(unique("floor"))
    click(page, "Create")
    write(page, "Query", "select ${floor} as id")
    page.get_by_label("Value of floor", exact=True).fill("100")
    click(page, "Save")
    expect(page.get_by_text("Saved version 1.")).to_be_visible()
    expect(page.get_by_role("group", name="Parameter floor")).to_contain_text("Today: 100")
    assert_accessible(page)
