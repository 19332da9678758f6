import re

from django.urls import reverse
from playwright.sync_api import expect

from tests.cast import assert_accessible
from tests.tasks.web.runs.world import step_of, url

TICKING = "import time\nfor n in range(6000):\n    print('tick', n, flush=True)\n    time.sleep(0.02)"
READER = """() => ({
    focus: document.activeElement.id, typed: document.querySelector("#run [name=q]").value,
    selected: `${getSelection()}`,
    scroll: document.querySelector("#run-main").scrollTop, rows: document.querySelectorAll("tr.depth-1").length,
})"""


def test_launch_fail_and_resume_by_keyboard(world, page):
    dtp = world.space.dtp("broken")
    before = dtp.runs.count()
    world.sign_in(page, "editor").goto(url("run_launch", dtp))
    assert_accessible(page)
    page.get_by_role("button", name="Run", exact=True).dblclick()
    expect(page.get_by_role("heading", name="bad failed")).to_be_visible()
    assert dtp.runs.count() == before + 1
    # A quick failure is in the first HTML, before the script that moves the focus has loaded.
    page.wait_for_load_state()
    page.get_by_role("link", name="last", exact=True).press("Enter")
    expect(page.locator("#panel-title")).to_be_focused()
    expect(page).to_have_url(re.compile(r"step=\d+"))
    assert_accessible(page)
    page.get_by_role("link", name="Close").press("Enter")
    expect(page.get_by_role("link", name="last", exact=True)).to_be_focused()
    page.go_back()
    expect(page.locator("#panel-title")).to_have_text("last")
    page.locator("#resume").press("Enter")
    page.get_by_role("dialog").get_by_role("button", name="Resume").press("Enter")
    expect(page.get_by_text("attempt 2")).to_be_visible()


def test_the_dialog_shows_the_value_of_a_default_as_the_date_changes(world, page):
    world.sign_in(page, "operator").goto(url("run_history", world.space.dtp()))
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_label("Business date").fill("2024-02-29")
    expect(page.get_by_text("gives 2024-02-29")).to_be_visible()
    page.get_by_label("rate").fill("many")
    page.get_by_role("dialog").get_by_role("button", name="Run").click()
    expect(page.get_by_role("alert")).to_contain_text("takes a number")


def test_updates_disturb_no_reader_and_stop_at_the_end(world, page):
    filler = [{"code": f"step{n}", "level": 3} for n in range(40)]
    ticker = {"code": "ticker", "level": 2, "operations": [{"python": TICKING}]}
    world.space.define({"loop": "each"}, ticker, *filler, dtp="live", loops=[{"code": "each", "count": "3"}])
    run = world.space.launch("live")
    world.space.wait_until_running(run, "ticker")
    world.sign_in(page, "operator").goto(f"{url('run_detail', run)}?step={step_of(run, 'ticker').pk}&tab=log")
    log = page.get_by_role("region", name="Text of the log")
    expect(log).to_contain_text("tick 1")
    page.get_by_role("link", name="Contents of each").click()
    expect(page.locator("tr.depth-1")).to_have_count(3)
    page.get_by_label("Filter activities").fill("e")
    expect(page).to_have_url(re.compile("q=e"))
    log.focus()
    log.evaluate("log => getSelection().setBaseAndExtent(log.firstChild, 0, log.firstChild, 6)")
    page.locator("#run-main").evaluate("main => main.scrollTo(0, 200)")
    reader = {"focus": "log-page-1", "typed": "e", "selected": "tick 0", "scroll": 200, "rows": 3}
    expect(log).not_to_have_text(log.text_content())
    assert page.evaluate(READER) == reader

    world.client("operator").post(url("run_cancel", run))
    expect(page.locator("#run-state")).to_have_text("Cancelled")
    assert page.evaluate(READER) == reader
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.wait_for_timeout(1500)
    assert not requests


def test_the_lists_are_accessible(world, page):
    run = world.space.fail("broken").run
    world.sign_in(page, "root")
    for address in (url("run_list", world.workspace.code), url("run_history", run.dtp), reverse("operations")):
        page.goto(address)
        assert_accessible(page)


def test_a_narrow_screen_keeps_the_timeline(world, page):
    page.set_viewport_size({"width": 400, "height": 800})
    world.sign_in(page, "viewer").goto(url("run_detail", world.space.run().run))
    expect(page.get_by_role("link", name="aside", exact=True)).to_be_in_viewport()
