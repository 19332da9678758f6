"""The run page keeps all its state in the URL."""

from urllib.parse import urlencode

from django.http import HttpRequest

from workspaces.utilities.numbers import whole_number


class Address:
    def __init__(self, request: HttpRequest) -> None:
        self.path = request.path
        self.query = {key: request.GET[key] for key in request.GET}

    def text(self, key: str) -> str:
        return self.query.get(key, "").strip()

    def number(self, key: str) -> int:
        return whole_number(self.text(key))

    def url(self, **changes: object) -> str:
        """None removes a key."""
        query = {key: value for key, value in (self.query | changes).items() if value not in (None, "")}
        return f"{self.path}?{urlencode(query)}" if query else self.path

    def selecting(self, step_id: int | None, **changes: object) -> str:
        return self.url(**{"step": step_id, "log": None, "find": None, "mark": None, "page": None} | changes)
