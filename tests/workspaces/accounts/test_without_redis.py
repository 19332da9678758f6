"""Pages and the API while their Redis does not answer."""

import socket

import pytest
from django.test import Client
from django.urls import reverse

from tests.cast import new_user
from tests.tasks.api.calling import Caller

PASSWORD = "correct horse battery"


@pytest.fixture(params=["refusing", "silent"], autouse=True)
def broken_redis(request, installation, settings):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if request.param == "silent":
            server.listen()
        settings.REDIS_URL = f"redis://127.0.0.1:{server.getsockname()[1]}"
        settings.CACHES = {
            name: cache | {"LOCATION": [settings.REDIS_URL]} if "redis" in cache["BACKEND"] else cache
            for name, cache in settings.CACHES.items()
        }
        yield


def test_signing_in_works_and_is_throttled():
    user = new_user()
    user.set_password(PASSWORD)
    user.save()

    def sign_in(password):
        client = Client(REMOTE_ADDR="192.0.2.77")
        return client.post(reverse("account_login"), {"login": user.username, "password": password})

    assert sign_in(PASSWORD).status_code == 302
    for _ in range(5):
        assert "the password is wrong" in sign_in("wrong").text
    assert "too many failed attempts" in sign_in(PASSWORD).text


def test_a_password_reset_and_the_api_work():
    assert Client().post(reverse("account_reset_password"), {"email": "nobody@example.com"}).status_code == 302
    assert Caller(new_user()).items("workspaces") == []
