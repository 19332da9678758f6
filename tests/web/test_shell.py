"""What every page shares, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.cast import assert_accessible, unique
from workspaces.models import Workspace
from workspaces.web.forms import CodeEditor


@pytest.fixture
def settings_page(cast, page):
    cast.sign_in(page, "admin").goto(f"/w/{cast.workspace}/settings/")
    page.get_by_label("Name", exact=True).fill("Typed with care")
    return page


def answer_dialogs(page, accept):
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept() if accept else dialog.dismiss()))
    return asked


def test_an_invited_person_gets_from_the_link_to_a_workspace(cast, page):
    name = unique("ana")
    cast.sign_in(page, "root").goto("/system/users/")
    page.get_by_role("button", name="Invite user").click()
    page.get_by_label("User name").fill(name)
    page.keyboard.press("Enter")
    link = page.get_by_label("One-time link").input_value()
    assert_accessible(page)
    page.goto(f"/w/{cast.workspace}/members/")
    page.get_by_role("button", name="Add member").click()
    page.get_by_label("User or group").fill(name)
    page.get_by_role("button", name="Add", exact=True).click()
    page.get_by_label(f"Change the role of {name}").click()
    page.get_by_role("button", name="Editor also").click()
    expect(page.get_by_role("status")).to_contain_text(f"{name} is now editor.")

    page.goto(link)
    assert_accessible(page)
    page.get_by_role("button", name="Sign out and continue").click()
    expect(page.get_by_role("heading", name="Choose a password")).to_be_visible()
    assert_accessible(page)
    for field in page.locator("[type=password]").all():
        field.fill("correct horse battery")
    page.keyboard.press("Enter")
    expect(page.locator(".tile")).to_contain_text(cast.workspace.code)


def test_leaving_warns_until_the_text_is_saved(cast, settings_page):
    asked = answer_dialogs(settings_page, accept=False)
    settings_page.get_by_label("Time zone").fill("Nowhere")
    settings_page.get_by_role("button", name="Save").click()
    expect(settings_page.get_by_role("alert")).to_contain_text("not a time zone")
    settings_page.get_by_role("link", name="Members").click(no_wait_after=True)
    expect(settings_page.get_by_label("Name", exact=True)).to_have_value("Typed with care")
    settings_page.get_by_label("Time zone").fill("Asia/Tokyo")
    settings_page.get_by_role("button", name="Save").click()
    expect(settings_page.get_by_role("status")).to_contain_text("Saved")
    assert asked == ["beforeunload"]


def test_text_survives_an_expired_sign_in_and_is_saved_after_a_new_one(cast, settings_page):
    cast.admin.set_password("correct horse battery")
    cast.admin.save()
    settings_page.get_by_role("button", name="Save").click()
    with settings_page.context.expect_page() as opened:
        settings_page.get_by_role("status").get_by_role("link", name="Sign in").click()
    tab = opened.value
    tab.get_by_label("User name").fill(cast.admin.username)
    tab.get_by_label("Password").fill("correct horse battery")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", name="Workspaces")).to_be_visible()
    settings_page.get_by_role("button", name="Save").click()
    expect(settings_page.get_by_role("status")).to_contain_text("Saved")
    assert Workspace.objects.get(pk=cast.workspace.pk).name == "Typed with care"


def test_text_survives_a_server_error(settings_page):
    settings_page.route("**/settings/", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    settings_page.get_by_role("button", name="Save").click()
    expect(settings_page.get_by_role("status")).to_contain_text("error 502")
    expect(settings_page.get_by_label("Name", exact=True)).to_have_value("Typed with care")
    settings_page.problems[:] = [problem for problem in settings_page.problems if "502" not in problem]


def test_a_double_click_sends_once(settings_page):
    sent = []
    settings_page.on("request", lambda request: sent.append(request.method))
    settings_page.evaluate(
        "form => [form.requestSubmit(), form.requestSubmit()]", settings_page.query_selector("form.card")
    )
    expect(settings_page.get_by_role("status")).to_contain_text("Saved")
    assert sent.count("POST") == 1


def test_a_dialog_asks_before_escape_discards_its_text(cast, page):
    cast.sign_in(page, "root").goto("/")
    asked = answer_dialogs(page, accept=False)
    page.get_by_role("button", name="New workspace").press("Enter")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.type("Close")
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Close")
    assert asked == ["confirm"] * 3


def test_the_theme_is_chosen_by_keyboard_and_kept(cast, page):
    cast.sign_in(page, "viewer").goto(f"/w/{cast.workspace}/members/")
    assert_accessible(page)
    page.get_by_label("Theme").press("Enter")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    assert_accessible(page)


def test_the_editor_works_under_the_policy_and_lets_the_keyboard_out(cast, page):
    editor = CodeEditor("pgsql").render("sql", "", {"id": "sql"})
    form = f'<form class="dialog-form"><label id="dialog-title" for="sql">Query</label>{editor}<button>Go</button>'
    page.route("**/editor/", lambda route: route.fulfill(body=form, content_type="text/html"))
    cast.sign_in(page, "editor").goto("/")
    page.evaluate("htmx.ajax('GET', '/editor/', '#dialog')")
    page.locator(".ace_content").click()
    page.keyboard.type("select 1 -- one\n\tfrom t")
    expect(page.locator(".ace_keyword").first).to_have_text("select")
    assert page.locator("#sql").input_value() == "select 1 -- one\n    from t"
    assert_accessible(page)
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Go")).to_be_focused()


def test_the_api_reference_follows_the_theme(cast, page):
    cast.sign_in(page, "viewer").goto("/api/v1/docs")
    expect(page.get_by_role("heading", name="Tierflow API")).to_be_visible()
    expect(page.locator("html.dark-mode")).to_have_count(0)
    page.get_by_label("Theme").click()
    page.get_by_role("button", name="Dark").click()
    expect(page.locator("html.dark-mode")).to_have_count(1)
