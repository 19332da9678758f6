import re

import requests
from django.test import Client

from tests.cast import HTMX, client_of
from tests.workspaces.accounts.people import (
    PASSWORD,
    actions_of,
    invite,
    is_signed_in,
    sign_in_with,
    visitor,
    with_password,
)
from workspaces.accounts import users
from workspaces.models import AuditEvent, User


def test_signing_in_and_out_is_audited(installation):
    user, client = with_password(invite()), visitor()
    assert b"is wrong" in sign_in_with(client, user, "not the password").content
    sign_in_with(client, user.username.upper())
    assert is_signed_in(client)
    assert client.get("/accounts/logout/").status_code == 405
    client.post("/accounts/logout/")
    assert not is_signed_in(client)
    assert actions_of(user) == ["session.refuse", "session.sign_in", "session.sign_out"]


def test_a_password_typed_as_the_name_stays_out_of_the_log(installation):
    sign_in_with(visitor(), "my-secret-password")
    assert AuditEvent.objects.filter(actor="(unknown name)").exists()
    assert not AuditEvent.objects.filter(subject="my-secret-password").exists()


def test_failed_attempts_are_counted_across_web_processes(installation):
    user = with_password(invite())
    for _ in range(5):
        sign_in_with(visitor(), user, "a guess")
    with requests.Session() as other_process:
        other_process.trust_env = False
        url = f"{installation.url}/accounts/login/"
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', other_process.get(url).text)[1]
        answer = other_process.post(url, {"login": user.username, "password": PASSWORD, "csrfmiddlewaretoken": token})
    assert "too many failed attempts" in answer.text


def test_sign_in_leads_back_to_the_page_but_never_to_another_site(installation):
    user = with_password(invite())
    for wanted, reached in (("/search/?q=x", "/search/?q=x"), ("https://example.com/", "/")):
        answer = visitor().post("/accounts/login/", {"login": user.username, "password": PASSWORD, "next": wanted})
        assert answer.url == reached


def test_deactivation_ends_the_session_and_bars_the_next(installation):
    user = with_password(invite())
    client = client_of(user)
    users.set_active(User.system(), user, False)
    assert not is_signed_in(client)
    again = visitor()
    assert b"deactivated" in sign_in_with(again, user).content
    assert not is_signed_in(again)


def test_nobody_signs_up_or_in_as_the_system(installation):
    client = visitor()
    assert client.get("/accounts/signup/").status_code == 404
    sign_in_with(client, User.system(), "!")
    assert not is_signed_in(client)


def test_changing_the_password_ends_other_sessions(installation):
    user = with_password(invite())
    here, elsewhere = client_of(user), client_of(user)
    new = "a different phrase"
    here.post("/accounts/password/", {"oldpassword": PASSWORD, "password1": new, "password2": new})
    assert is_signed_in(here)
    assert not is_signed_in(elsewhere)


def test_htmx_gets_no_sign_in_page_to_swap_in(installation):
    assert Client().get("/", headers=HTMX).status_code == 401
