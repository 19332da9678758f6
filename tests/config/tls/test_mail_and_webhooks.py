"""Each case runs in a process of its own, so that the settings come from real variables."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from config.entry import ROOT
from config.ports import LOOPBACK, unused_port
from tests.installation import Installation
from tests.prerequisites import lacking

# aiosmtpd warns about its own use of an old attribute, and does not see that port 465 is encrypted.
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")

SEND_MAIL = """
from workspaces.accounts.notifications import send_mail
print(send_mail(["ana@example.com", "ben@example.com"], "Échec", "A run failed."))
"""
POST = """
from tasks.alerts.sending import post
from tasks.models import Webhook
from workspaces.utilities.secrets import encrypt
for url in {urls}:
    print(post(Webhook(url=encrypt(url)), {{"id": 7}}))
"""


def printed_by(code, installation, trusted, **variables):
    environment = installation.environment | {f"TIERFLOW_{name}": str(value) for name, value in variables.items()}
    environment = {name: value for name, value in environment.items() if not name.endswith("_CA_BUNDLE")}
    environment |= {"SSL_CERT_FILE": str(trusted.path), "no_proxy": "*"}
    command = [sys.executable, "-c", f"from config.entry import set_up; set_up('config.settings.lean'){code}"]
    result = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


class Mailbox:
    def __init__(self):
        self.passwords, self.received = [], []

    def check_login(self, server, session, envelope, mechanism, login):
        self.passwords.append(login.password)
        return AuthResult(success=(login.login, login.password) == (b"tierflow", b"p@ss word"), handled=False)

    async def handle_DATA(self, server, session, envelope):
        self.received += envelope.rcpt_tos
        return "250 OK"


@contextmanager
def mail_server(kind, certificate):
    mailbox, context = Mailbox(), certificate.server_context()
    port, options = {
        "starttls": (unused_port(), {"tls_context": context, "require_starttls": True}),
        "port 465": (465, {"ssl_context": context, "auth_require_tls": False}),
        "plain": (unused_port(), {"auth_require_tls": False}),
    }[kind]
    server = Controller(mailbox, LOOPBACK, port, authenticator=mailbox.check_login, auth_required=True, **options)
    server.server_hostname, server.ready_timeout = "localhost", 60
    try:
        server.start()
    except OSError as error:
        lacking(f"a test cannot listen on port {port} here: {error}")
    try:
        yield mailbox, {"EMAIL_HOST": LOOPBACK, "EMAIL_PORT": port, "EMAIL_USER": "tierflow"}
    finally:
        server.stop()


@pytest.mark.parametrize("kind", ["starttls", "port 465"])
def test_mail_and_its_login_reach_only_a_server_with_the_right_certificate(
    installation, certificate, other_certificate, kind
):
    with mail_server(kind, certificate) as (mailbox, variables):
        variables["EMAIL_PASSWORD"] = "p@ss word"
        assert printed_by(SEND_MAIL, installation, other_certificate, **variables) == ["False"]
        assert printed_by(SEND_MAIL, installation, certificate, **variables | {"EMAIL_HOST": "localhost"}) == ["False"]
        assert (mailbox.passwords, mailbox.received) == ([], [])
        assert printed_by(SEND_MAIL, installation, certificate, **variables) == ["True"]
        assert mailbox.received == ["ana@example.com", "ben@example.com"]


def test_a_wrong_password_sends_nothing(installation, certificate):
    with mail_server("starttls", certificate) as (mailbox, variables):
        assert printed_by(SEND_MAIL, installation, certificate, **variables, EMAIL_PASSWORD="wrong") == ["False"]
    assert (set(mailbox.passwords), mailbox.received) == ({b"wrong"}, [])


def test_a_server_that_offers_no_encryption_gets_no_password(installation, certificate):
    with mail_server("plain", certificate) as (mailbox, variables):
        assert printed_by(SEND_MAIL, installation, certificate, **variables, EMAIL_PASSWORD="p@ss word") == ["False"]
    assert (mailbox.passwords, mailbox.received) == ([], [])


def test_a_login_that_cannot_be_sent_is_refused_at_the_start():
    result = Installation(EMAIL_HOST=LOOPBACK, EMAIL_USER="tierflow", EMAIL_PASSWORD="sésame").cli("start")
    assert (result.returncode, "TIERFLOW_EMAIL_PASSWORD" in result.stderr, "same" in result.stderr) == (2, True, False)


def test_a_webhook_reaches_only_a_server_with_the_right_certificate(installation, certificate, other_certificate):
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer((LOOPBACK, 0), Receiver) as server:
        server.socket = certificate.server_context().wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        code = POST.format(urls=[f"https://{host}:{server.server_port}/hook" for host in (LOOPBACK, "localhost")])
        refused = "No secure connection could be made. Check its certificate."
        try:
            assert printed_by(code, installation, other_certificate) == [refused, refused]
            assert printed_by(code, installation, certificate) == ["", refused]
        finally:
            server.shutdown()
    assert received == [{"id": 7}]
