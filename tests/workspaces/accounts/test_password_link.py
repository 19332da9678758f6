import re
from datetime import timedelta

import pytest
from django.db import transaction

from tests.cast import unique
from tests.workspaces.accounts.people import invite, is_signed_in, use_link, visitor, with_password
from workspaces.accounts import users
from workspaces.models import User


def works(link):
    return b"no longer works" not in visitor().get(link, follow=True).content


def test_adduser_prints_a_link_that_works_once(installation):
    name = unique("ana")
    link = installation.cli("adduser", name, "--admin").stdout.strip()
    assert link.startswith(installation.url)
    client = visitor()
    assert b"too short" in use_link(client, link, "short").content
    use_link(client, link)
    assert client.get("/system/users/").status_code == 200
    assert not works(link)

    refused = installation.cli("adduser", name.upper())
    assert (refused.returncode, "--reset" in refused.stderr) == (2, True)
    assert works(installation.cli("adduser", name, "--reset").stdout.strip())


def test_a_link_ends_with_a_newer_one_with_deactivation_and_with_time(installation, monkeypatch):
    system, user = User.system(), invite()
    first, second = users.password_link(system, user), users.password_link(system, user)
    assert (works(first), works(second)) == (False, True)
    users.set_active(system, user, False)
    users.set_active(system, user, True)
    assert not works(second)
    third = users.password_link(system, user)
    later = users.LinkTokens()._now() + timedelta(days=3, minutes=1)
    monkeypatch.setattr(users.LinkTokens, "_now", lambda self: later)
    assert not works(third)


def test_the_first_administrator_gets_a_link_until_they_have_a_password(installation):
    with transaction.atomic():
        User.people().filter(is_superuser=True).update(is_superuser=False)
        User.objects.filter(username="admin").update(username=unique("former"))
        link = users.first_administrator_link()
        assert not User.objects.get(username="admin", is_superuser=True).has_usable_password()
        newer = users.first_administrator_link()
        assert not works(link)
        client = visitor()
        use_link(client, newer)
        assert is_signed_in(client)
        assert users.first_administrator_link() is None
        transaction.set_rollback(True)


def test_a_forgotten_password_is_reset_by_mail_without_telling_who_has_an_account(installation, outbox):
    user = with_password(invite(email=f"{unique('Ana')}@example.com"))
    answers = [visitor().post("/accounts/password/reset/", {"email": to}) for to in (user.email, "nobody@example.com")]
    assert answers[0].url == answers[1].url
    [mail] = outbox
    client = visitor()
    use_link(client, re.search(rf"{installation.url}\S+", mail.body)[0], "a brand new phrase")
    assert is_signed_in(client)


@pytest.mark.parametrize("name", ["", "two words", "(system)", "x" * 151, "<b>"])
def test_a_bad_name_is_refused(installation, name):
    with pytest.raises(users.Refusal, match="Cannot save the user"):
        users.create_user(User.system(), name)
