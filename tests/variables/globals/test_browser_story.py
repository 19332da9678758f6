"""Tests a permission's life cycle in two browsers: request, approval, run and expiry."""

from django.utils import timezone
from playwright.sync_api import expect

from tests.cast import assert_accessible, sign_in
from tests.chromium import new_context


def test_a_permission_is_requested_approved_used_and_expires(cast, page, browser, installation, run):
    rate = cast.variable()
    cast.use(rate, by=cast.ana)
    analyst, listing = sign_in(page, cast.ana), f"/w/{cast.tag}/variables/globals/"
    analyst.goto(listing)
    expect(analyst.locator("main")).not_to_contain_text("0.7319")
    assert run("daily", cast.ana)[0] == 2
    analyst.get_by_role("link", name="Request permissions").first.click()
    expect(analyst.get_by_role("combobox", name="Variables")).to_have_value(rate.name)
    analyst.get_by_label("Reason").fill("Year-end close")
    analyst.get_by_role("button", name="Send request").click()
    expect(analyst.get_by_text("Pending")).to_be_visible()

    with new_context(browser, installation.url) as context:
        approver = sign_in(context.new_page(), cast.owner)
        approver.goto("/globals/")
        approver.get_by_role("link", name="Requests to decide 1").click()
        expect(approver.get_by_role("row", name=rate.name)).to_contain_text("daily/A")
        assert_accessible(approver)
        approver.get_by_label("Choose all").check()
        approver.get_by_label("Comment").fill("For the close")
        approver.get_by_label("Comment").press("Enter")
        approver.get_by_role("button", name="Approve").click()
        expect(approver.get_by_text("Nothing to decide")).to_be_visible()

    analyst.reload()
    expect(analyst.get_by_role("row", name=rate.name)).to_contain_text("For the close")
    analyst.goto(listing)
    expect(analyst.locator("main")).to_contain_text("0.7319")
    assert run("daily", cast.ana)[0] == 0

    rate.grants.update(expires_at=timezone.now())
    assert run("daily", cast.ana)[0] == 2
    analyst.reload()
    expect(analyst.locator("main")).not_to_contain_text("0.7319")
    analyst.goto("/permissions/")
    expect(analyst.get_by_role("row", name=rate.name)).to_contain_text("Expired")
