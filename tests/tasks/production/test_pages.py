import re

from django.urls import reverse
from playwright.sync_api import expect

from tasks.production.publishing import publish
from tasks.web.production.versions import QUICK_ACTIVITIES
from tests.cast import HTMX, Cast, assert_accessible
from tests.tasks.production.conftest import NEVER, logged, note, producer, reader
from workspaces.models import User

DAYS = {"first_day": "2026-03-01", "last_day": "2026-03-03", "every": "day"}


def url(name, thing, query=""):
    return reverse(name, args=[thing.pk]) + query


def test_edit_publish_backfill_fail_fix_and_resume(shop, page):
    Cast(shop.define(note()).workspace).sign_in(page, "admin")
    dtp = shop.dtp()

    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).click()
        page.wait_for_load_state()

    def edit_and_publish(number, share):
        page.goto(url("activity_detail", dtp.activities.get()))
        query = f"select {share} as n, '${{day}}' as v"
        page.wait_for_function("() => document.querySelector('#section-operations textarea[name]')?.editor")
        page.evaluate(
            "text => document.querySelector('#section-operations textarea[name]').editor.setValue(text)", query
        )
        with page.expect_response(lambda answer: answer.url == page.url.partition("?")[0] and answer.ok):
            page.locator("#save").click()
        expect(page.locator("#definition-form .unsaved")).to_be_hidden()
        press("Publish", "link")
        expect(page.locator(".diff .added").filter(has_text=share)).to_have_count(1)
        assert_accessible(page)
        press("Publish to production")
        expect(page.get_by_role("row").filter(has_text="Live")).to_contain_text(f"Version {number}")

    edit_and_publish(1, "6 / (date '${day}' - date '2026-03-02')")
    press("Production", "link")
    expect(page.locator(".navbar.production")).to_be_visible()
    press("Run history", "link")
    press("Backfills", "link")
    press("New backfill", "link")
    page.get_by_label("From business date").fill("2026-03-01")
    page.get_by_label("To business date").fill("2026-03-03")
    expect(page.locator("#preview h2")).to_have_text("3 runs")
    assert_accessible(page)
    press("Start in production")
    expect(page.locator(".notice.error")).to_contain_text(re.compile("2026-03-02.*division by zero"))
    assert_accessible(page)
    calendar = page.url

    edit_and_publish(2, "7 + (date '${day}' - date '2026-03-02')")
    page.goto(calendar)
    press("Resume")
    expect(page.get_by_label("Today's code")).to_be_checked()
    press("Resume in production")
    expect(page.locator("#months .day.succeeded")).to_have_count(3)
    assert shop.rows("select n, v from log order by v", "prod") == [
        (-6, "2026-03-01"),
        (7, "2026-03-02"),
        (8, "2026-03-03"),
    ]
    assert logged(shop) == []


def test_the_cron_field_explains_itself_and_the_schedule_can_be_paused(space, page):
    Cast(space.define(note()).workspace).sign_in(page, "editor")
    page.goto(url("schedule_edit", space.dtp()))
    page.get_by_label("Repeat").select_option("cron")
    page.get_by_label("Cron expression", exact=True).fill("0 0 30 2 *")
    expect(page.locator("#meaning")).to_contain_text("impossible")
    page.get_by_label("Cron expression", exact=True).fill(NEVER)
    expect(page.locator("#meaning")).to_contain_text(re.compile("February 29.*-02-29 00:00 CET", re.S))
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume").wait_for()
    assert_accessible(page)
    assert (space.dtp().schedule.cron, space.dtp().schedule.is_paused) == (NEVER, True)
    page.get_by_role("link", name="All DTPs").click()
    expect(page.locator(".tile .badge")).to_have_text("Paused")


def test_a_stale_or_impossible_schedule_is_kept_in_the_form_and_an_empty_one_removes_it(space):
    client, dtp = Cast(space.define(note()).workspace).client("editor"), space.dtp()
    space.define(note(), schedule={"cron": NEVER})
    for cron, revision in (("1 2 3", dtp.revision + 1), ("1 2 3 4 5", dtp.revision)):
        answer = client.post(url("schedule_edit", dtp), {"cron": cron, "revision": revision})
        assert (answer.status_code, f'value="{cron}"' in answer.text) == (422, True)
    client.post(url("schedule_edit", dtp), {"cron": "", "revision": dtp.revision + 1})
    assert not hasattr(space.dtp(), "schedule")


def test_the_backfill_form_offers_the_upstream_and_starts_only_when_told(space):
    client = Cast(space.define(producer(), reader("A", code="B")).workspace).client("operator")

    def post(**data):
        return client.post(url("backfill_create", space.dtp()), DAYS | {"only": "B"} | data, headers=HTMX)

    assert post(refresh="preview").text.count(">Default<") == 3
    added = post(add="A").text
    assert ("Add A" in post().text, "Add A" in added, 'value="A" checked' in added) == (True, False, True)
    assert "reversed" in post(start="1", last_day="2026-02-01").text
    assert "valid date" in post(refresh="preview", last_day="x").text
    assert not space.workspace.runs.exists()
    assert post(start="1")["HX-Redirect"] == url("backfill_detail", space.dtp().backfills.get(only=["B"]))


def test_publishing_asks_before_it_loses_data_and_offers_to_rename(shop):
    client = Cast(shop.define(note("kept")).workspace).client("admin")
    first, _ = publish(User.system(), shop.dtp())
    shop.run(environment="prod")
    shop.update({"datasets": [{"code": "log", "columns": {"n": "integer", "w": "text"}}]})

    def confirm(address, **data):
        return client.post(address, {"fingerprint": client.get(address).context["release"].fingerprint, **data})

    assert "contains 1 value" in confirm(url("version_create", shop.dtp())).text
    assert confirm(url("version_create", shop.dtp()), column_0="w").status_code == 302
    assert confirm(url("version_go_back", first)).status_code == 302
    assert (shop.dtp().live_version, shop.rows("select * from log", "prod")) == (first, [(0, "kept")])
    assert confirm(url("version_create", shop.dtp()), column_0="w").status_code == 302
    client.post(reverse("dataset_copy_production", args=[shop.code]), {"datasets": "log"})
    assert shop.column("select w from log") == ["kept"]


def test_with_nothing_to_copy_there_is_no_button_that_copies(cast):
    text = cast.client("editor").get(reverse("dataset_copy_production", args=[cast.workspace.code])).text
    assert ("No dataset is in both" in text, "Replace development" in text) == (True, False)


def test_operations_lists_a_stopped_backfill_once_and_resume_asks_for_the_publish(shop):
    def share(sql):
        return shop.define({"target": "log", "operations": [{"insert": f"select {sql} as n"}]})

    client = Cast(share("1 / 0").workspace).client("admin")
    publish(User.system(), shop.dtp())
    client.post(url("backfill_create", shop.dtp(), "?env=prod"), DAYS | {"start": "1"})
    failed, following, _ = shop.workspace.runs.order_by("pk")
    assert shop.wait(failed)["state"] == "failed"
    (waiting,) = client.get(reverse("operations")).context["sections"][2].page
    assert (waiting, waiting.reason) == (following, f"Waits for run {failed}")
    share("1")
    form = client.get(url("run_resume", failed)).context["form"]
    assert (form["code"].value(), "Publish that first" in form["code"].help_text) == ("frozen", True)


def test_publishing_points_out_inputs_that_production_gets_empty_and_an_admin_can_load_them(shop):
    shop.update({"datasets": [{"code": "source", "columns": {"n": "integer"}}]})
    cast = Cast(shop.define({"target": "log", "loadings": [{"dataset": "source"}]}).workspace)
    assert "gets source without rows" in cast.client("editor").get(url("version_create", shop.dtp())).text
    datasets, load = (reverse(name, args=[shop.code]) + "?env=prod" for name in ("dataset_list", "dataset_load"))
    assert [load in cast.client(role).get(datasets).text for role in ("admin", "editor")] == [True, False]


def test_the_calendar_of_a_backfill_shows_the_dates_that_warned(space):
    check = {"query": "select where '${day}' = '2026-03-02'", "severity": "warn"}
    space.define({"parameters": {"day": {"value": "${yyyy-MM-dd}"}}, "operations": [{"check": check}]})
    client = Cast(space.workspace).client("operator")
    page = client.post(url("backfill_create", space.dtp()), DAYS | {"start": "1"})["Location"]
    space.wait(space.workspace.runs.latest("pk"))

    assert re.findall(r"(\d) March: (succeeded[ a-z]*)", client.get(page).text) == [
        ("1", "succeeded"),
        ("2", "succeeded with warnings"),
        ("3", "succeeded"),
    ]


def test_a_large_dtp_is_renamed_in_and_published_from_pages_that_fill_in(make_space, page):
    space = make_space({"mode": "dev_prod", "datasets": [{"code": "t", "columns": {"n": "integer"}}]})
    others = ({"code": f"a{number}"} for number in range(QUICK_ACTIVITIES))
    dtp = space.define({"target": "t", "operations": [{"insert": "select n from t"}]}, *others).dtp()
    dataset, cast = space.workspace.datasets.get(environment="dev"), Cast(space.workspace)
    client = cast.client("admin")
    assert "Finding what refers" in client.post(url("dataset_rename", dataset), {"new": "renamed"}, headers=HTMX).text
    shown = client.get(url("version_create", dtp)).text
    assert "Checking the release" in shown and "Created the dataset t." in shown and "fingerprint" not in shown

    cast.sign_in(page, "admin").goto(url("dataset_detail", dataset))
    page.get_by_label("More", exact=True).click()
    page.get_by_role("button", name="Rename dataset").click()
    page.get_by_label("New name").fill("renamed")
    page.get_by_role("button", name="Show the changes").click()
    expect(page.locator("#dialog")).to_contain_text("select n from renamed")
    page.get_by_role("button", name="Rename", exact=True).click()
    expect(page.get_by_text("Renamed the dataset t to renamed.")).to_be_visible()
    page.goto(url("version_create", dtp))
    page.get_by_role("button", name="Publish to production").click()
    expect(page.get_by_text("Published version 1.")).to_be_visible()
