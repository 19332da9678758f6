"""The URL of the run page, which contains all of the page's state."""

from urllib.parse import urlencode

from django.http import HttpRequest

from workspaces.utilities.numbers import whole_number


class RunPageUrl:
    def __init__(self, request: HttpRequest) -> None:
        self.path = request.path
        self.query = {key: request.GET[key] for key in request.GET}

    def text(self, key: str) -> str:
        return self.query.get(key, "").strip()

    def number(self, key: str) -> int:
        return whole_number(self.text(key))

    def url(self, **changes: object) -> str:
        """Return the URL with these query parameters changed. A value of None removes the parameter."""
        query = {key: value for key, value in (self.query | changes).items() if value not in (None, "")}
        return f"{self.path}?{urlencode(query)}" if query else self.path

    def selecting(self, step_id: int | None, **changes: object) -> str:
        return self.url(**{"step": step_id, "log": None, "find": None, "mark": None, "page": None} | changes)
