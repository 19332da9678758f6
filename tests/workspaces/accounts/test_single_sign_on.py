"""Against an OpenID Connect provider on loopback, and a real web server that is set up for it."""

import base64
import hashlib
import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
import requests

from config.ports import unused_port
from tests.cast import unique
from tests.installation import wait_for
from tests.workspaces.accounts.people import actions_of, invite
from workspaces.accounts import users
from workspaces.models import User

SECRET = "the client's secret, of thirty-two bytes or more"


class Provider(BaseHTTPRequestHandler):
    claims = {}
    challenge = None

    @property
    def issuer(self):
        return f"http://127.0.0.1:{self.server.server_port}"

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/authorize":
            Provider.challenge = query["code_challenge"]
            back = f"{query['redirect_uri']}?{urlencode({'code': 'the-code', 'state': query['state']})}"
            self.answer({}, 302, Location=back)
        elif url.path == "/userinfo":
            self.answer(self.claims)
        else:
            paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "userinfo_endpoint": "userinfo"}
            endpoints = {name: f"{self.issuer}/{path}" for name, path in (paths | {"jwks_uri": "keys"}).items()}
            self.answer({"issuer": self.issuer, **endpoints})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (form["code"], form["client_secret"], proof) != ("the-code", SECRET, self.challenge):
            return self.answer({"error": "invalid_grant"}, 400)
        claims = {"iss": self.issuer, "aud": "tierflow", "exp": int(time.time()) + 60} | self.claims
        return self.answer({"access_token": "token", "token_type": "Bearer", "id_token": jwt.encode(claims, SECRET)})

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def browse():
    session = requests.Session()
    session.trust_env = False
    return session


@pytest.fixture(scope="module")
def site(installation):
    provider = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=provider.serve_forever, daemon=True).start()
    variables = {
        "TIERFLOW_OIDC_URL": f"http://127.0.0.1:{provider.server_port}",
        "TIERFLOW_OIDC_CLIENT_ID": "tierflow",
        "TIERFLOW_OIDC_CLIENT_SECRET": SECRET,
        "TIERFLOW_OIDC_NAME": "Acme ID",
        "no_proxy": "127.0.0.1",
    }
    port = unused_port()
    web = installation.spawn("web", "--port", port, env=installation.environment | variables)

    def answers():
        with suppress(requests.ConnectionError):
            return browse().get(f"http://127.0.0.1:{port}/accounts/login/").ok

    wait_for(answers)
    yield f"http://127.0.0.1:{port}"
    web.terminate()
    provider.shutdown()


def sign_in_as(site, **claims):
    Provider.claims = {"sub": unique("subject"), "email_verified": True} | claims
    with browse() as session:
        page = session.get(f"{site}/accounts/login/").text
        assert "Continue with Acme ID" in page
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', page)[1]
        return session.post(f"{site}/accounts/sso/", {"csrfmiddlewaretoken": token, "next": "/notifications/"})


def test_an_invited_person_is_known_by_address_and_then_by_subject(site):
    user, subject = invite(email=f"{unique('ana')}@example.com"), unique("subject")
    for address in (user.email.upper(), "married@example.com"):
        page = sign_in_as(site, sub=subject, email=address)
        assert page.url == f"{site}/notifications/"
        assert user.username in page.text
    assert actions_of(user) == ["session.sign_in"] * 2

    users.set_active(User.system(), user, False)
    assert "deactivated" in sign_in_as(site, sub=subject, email=user.email).text


def test_a_stranger_gets_no_account(site):
    assert "No account has the address stranger@example.com" in sign_in_as(site, email="stranger@example.com").text
    assert not User.objects.filter(email="stranger@example.com").exists()


@pytest.mark.parametrize(
    ("claims", "reason"), [({"email_verified": False}, "no verified address"), ({"aud": "another-app"}, "failed")]
)
def test_a_doubtful_answer_signs_nobody_in(site, claims, reason):
    user = invite(email=f"{unique('ana')}@example.com")
    assert reason in sign_in_as(site, email=user.email, **claims).text
    assert actions_of(user) == []
