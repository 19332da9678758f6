"""Calling the API as one person."""

import json

from django.test import Client

from tests.cast import unique
from workspaces.accounts.tokens import create_token

ROOT = "/api/v1/"


class Caller:
    """A body is JSON, unless it is bytes. The short methods assert success and return the response's JSON."""

    def __init__(self, user=None):
        self.key = user and create_token(user, unique("token"), 7)
        self.headers = {"Authorization": f"Bearer {self.key}"} if user else {}
        self.client = Client(enforce_csrf_checks=True, headers=self.headers)

    def send(self, method, path, body=b"", **headers):
        content = body if isinstance(body, bytes) else json.dumps(body)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.client.generic(method, ROOT + path.removeprefix(ROOT), content, "application/json", headers=headers)

    def succeed(self, method, path, body=b"", **headers):
        answer = self.send(method, path, body, **headers)
        assert 200 <= answer.status_code < 300, answer.text
        return answer.json() if answer.content else None

    def refused(self, status, method, path, body=b"", **headers):
        answer = self.send(method, path, body, **headers)
        assert answer.status_code == status, content_of(answer)
        assert answer.json()["error"]
        return answer.json()

    def get(self, path):
        return self.succeed("GET", path)

    def post(self, path, body=b"", **headers):
        return self.succeed("POST", path, body, **headers)

    def put(self, path, body):
        return self.succeed("PUT", path, body)

    def pages(self, path):
        while path:
            yield (page := self.get(path))
            path = page["next"]

    def items(self, path):
        return [item for page in self.pages(path) for item in page["items"]]


def content_of(answer):
    return b"".join(answer.streaming_content) if answer.streaming else answer.content
