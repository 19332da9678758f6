"""The content of the navbar, the navigation panel and the tabs. It is loaded only when a template uses it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Model
from django.urls import reverse

from workspaces.models import User, Workspace
from workspaces.permissions import Action, may
from workspaces.web import navigation
from workspaces.web.access import Request
from workspaces.web.navigation import Link

SELECTOR_SIZE = 20


def environment_query(request: Request) -> str:
    """Return the query string that keeps a link in the request's environment."""
    return "" if request.environment == request.workspace.editing_environment else f"?env={request.environment}"


class Abilities(dict[str, bool]):
    """The user's permissions on an object, checked on demand. Templates use it as in `can.edit`."""

    def __init__(self, user: User, subject: Model) -> None:
        self.user, self.subject = user, subject

    def __missing__(self, action: str) -> bool:
        self[action] = action == Action.VIEW or self.user.is_superuser or may(self.user, Action(action), self.subject)
        return self[action]


@dataclass(frozen=True)
class Entry:
    link: Link
    url: str
    is_current: bool
    count: int


class Shell:
    def __init__(self, request: Request) -> None:
        self.request = request

    @cached_property
    def workspaces(self) -> list[Workspace]:
        return list(Workspace.objects.permitted(self.request.user, Action.VIEW).order_by("name")[:SELECTOR_SIZE])

    @property
    def environment_query(self) -> str:
        return environment_query(self.request)

    def tabs(self) -> list[Entry]:
        workspace = self.request.workspace
        can = Abilities(self.request.user, workspace)
        links = [link for link in navigation.TABS if can[link.action]]
        return self._entries(links, workspace.code, query=self.environment_query)

    def panel(self) -> list[Entry]:
        return self._entries(navigation.PANEL)

    def navbar(self) -> list[Entry]:
        return self._entries(navigation.NAVBAR)

    def user_menu(self) -> list[Entry]:
        return self._entries(navigation.USER_MENU)

    def _entries(self, links: list[Link], *arguments: str, query: str = "") -> list[Entry]:
        user, match = self.request.user, self.request.resolver_match
        here = match.url_name or "" if match else ""
        return [
            Entry(
                link,
                reverse(link.url_name, args=arguments) + query,
                link.is_current(here),
                link.count(user) if link.count else 0,
            )
            for link in sorted(links, key=lambda link: link.order)
            if link.shown(user)
        ]


def context(request: Request) -> dict[str, Any]:
    shared: dict[str, Any] = {"shell": Shell(request)}
    if hasattr(request, "environment"):
        can = Abilities(request.user, request.subject)
        shared |= {"workspace": request.workspace, "environment": request.environment, "can": can}
    return shared
