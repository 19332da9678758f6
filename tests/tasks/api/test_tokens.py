from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from tasks.api import auth
from tests.cast import assert_accessible, client_of, new_user, sign_in
from tests.tasks.api.calling import Caller
from workspaces.accounts import tokens, users
from workspaces.errors import Refusal
from workspaces.models import AuditEvent, Token, User


@pytest.fixture
def person(installation):
    return new_user()


def test_create_try_in_the_reference_and_revoke(page, person):
    sign_in(page, person).goto("/tokens/")
    page.get_by_role("button", name="New token").click()
    page.get_by_label("Name").fill("Nightly <export>")
    page.get_by_role("button", name="Create").click()
    key = page.get_by_label("Token", exact=True).input_value()
    page.get_by_role("link", name="Done").click()
    expect(page.get_by_role("row", name="Nightly <export>")).to_contain_text("Never")
    assert key not in page.content() + str(list(person.tokens.values()))
    assert_accessible(page)

    page.get_by_role("link", name="API reference").click()
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(key)
    page.locator(".modal-ux .authorize").click()
    page.locator(".modal-ux .close-modal").click()
    page.get_by_text("List workspaces").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"items": []')

    page.goto("/tokens/")
    expect(page.get_by_role("row", name="Nightly <export>")).not_to_contain_text("Never")
    page.get_by_role("button", name="Revoke Nightly").click()
    page.get_by_role("button", name="Revoke", exact=True).click()
    expect(page.get_by_text("No tokens yet")).to_be_visible()
    Caller().refused(401, "GET", "workspaces", Authorization=f"Bearer {key}")
    deeds = AuditEvent.objects.filter(actor=person.username, action__startswith="token").order_by("pk")
    assert [deed.action for deed in deeds] == ["token.create", "token.revoke"]


def test_a_token_expires(person):
    caller = Caller(person)
    caller.get("workspaces")
    person.tokens.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert "expired" in caller.refused(401, "GET", "workspaces")["error"]


def test_deactivating_ends_tokens_for_good(person):
    caller = Caller(person)
    for is_active in (False, True):
        users.set_active(User.system(), person, is_active)
        caller.refused(401, "GET", "workspaces")


def test_nobody_revokes_another_s_token(person):
    Caller(person)
    assert client_of(new_user()).post(f"/tokens/{person.tokens.get().pk}/revoke/").status_code == 404
    assert Token.objects.filter(user=person).exists()


def test_limits_on_making_tokens(person, monkeypatch):
    monkeypatch.setattr(tokens, "MAX_TOKENS", 1)
    tokens.create_token(person, "one", 1)
    for name, days, cause in [("one", 1, "already"), ("two", 366, "1 to 365"), ("two", 1, "at most 1 ")]:
        with pytest.raises(Refusal, match=cause):
            tokens.create_token(person, name, days)


def test_each_token_has_its_own_rate_limit(person, monkeypatch):
    monkeypatch.setattr(auth, "REQUESTS_A_MINUTE", 2)
    monkeypatch.setattr(auth, "time", lambda: 60 * 10**6 + 45)
    caller = Caller(person)
    answers = [caller.send("GET", "workspaces") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert answers[2]["Retry-After"] == "15"
    Caller(person).get("workspaces")


def test_the_reference_is_not_public(person):
    visitor = Caller()
    visitor.refused(401, "GET", "openapi.json")
    assert visitor.send("GET", "docs").status_code == 302
    assert Caller(person).get("openapi.json")["paths"]
