from django.db import transaction

from config.ports import unused_port
from tests.accounts.people import invite
from tests.cast import client_of, unique
from workspaces.notifications import notify
from workspaces.web.notifications import count_unread


def reader():
    return invite(email=f"{unique('ana')}@example.com")


def test_a_notification_is_new_until_it_has_been_seen(installation):
    user, bystander = reader(), reader()
    notify([user, user], "<b>Approved</b>", "/search/")
    assert (count_unread(user), count_unread(bystander)) == (1, 0)
    page = client_of(user).get("/notifications/").text
    assert "&lt;b&gt;Approved" in page
    assert ">New<" in page
    assert count_unread(user) == 0


def test_mail_leaves_after_commit_and_never_after_a_rollback(installation, outbox):
    user = reader()
    with transaction.atomic():
        notify([user], "Never happened")
        transaction.set_rollback(True)
    with transaction.atomic():
        notify([user], "Two\nlines", "/search/")
        assert not outbox
    [mail] = outbox
    assert mail.subject == "[Tierflow] Two lines"
    assert f"{installation.url}/search/" in mail.body


def test_a_mail_server_that_is_down_fails_nothing(installation, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", unused_port()
    user = reader()
    notify([user], "Approved")
    assert count_unread(user) == 1
