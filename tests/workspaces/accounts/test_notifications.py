import socketserver
import threading

import pytest
from django.db import transaction

from config.ports import unused_port
from tests.cast import client_of, unique
from tests.workspaces.accounts.people import invite
from workspaces.accounts.notifications import notify, send_mail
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


class PickyMailServer(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            command, reply = line.lower(), b"250 ok"
            if b"hangup@" in command:
                return
            if b"unknown@" in command:
                reply = b"550 no such user"
            elif command.startswith(b"data"):
                self.wfile.write(b"354 go on\r\n")
                message = list(iter(self.rfile.readline, b".\r\n"))
                self.server.received += [each[4:].strip().decode() for each in message if each.startswith(b"To: ")]
            self.wfile.write(reply + b"\r\n")


@pytest.mark.parametrize("bad", ["unknown@example.com", "hangup@example.com", "two\nlines@example.com"])
def test_a_refused_address_does_not_silence_the_others(settings, bad):
    with socketserver.TCPServer(("127.0.0.1", 0), PickyMailServer) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.EMAIL_BACKEND, settings.EMAIL_USE_TLS = "django.core.mail.backends.smtp.EmailBackend", False
        settings.EMAIL_HOST, settings.EMAIL_PORT = server.server_address
        all_taken = send_mail(["ana@example.com", bad, "ben@example.com"], "Failed", "A run failed.")
        server.shutdown()
    assert (all_taken, server.received) == (False, ["ana@example.com", "ben@example.com"])


def test_a_mail_server_that_is_down_fails_nothing(installation, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", unused_port()
    user = reader()
    notify([user], "Approved")
    assert count_unread(user) == 1
