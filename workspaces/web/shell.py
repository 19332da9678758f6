"""The content of the navbar, the navigation panel and the tabs. It is loaded only when a template uses it."""

from dataclasses import dataclass, replace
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
        """Return the workspace's tabs. The last one opens the first page of the settings that the user may see."""
        pages = self.settings
        link = replace(pages[0].link, label="Settings", icon="cog-6-tooth")
        settings = Entry(link, pages[0].url, any(page.is_current for page in pages), 0)
        return [*self._of_workspace(navigation.TABS), settings]

    @cached_property
    def settings(self) -> list[Entry]:
        return self._of_workspace(navigation.SETTINGS)

    def panel(self) -> list[Entry]:
        return self._entries(navigation.PANEL)

    def navbar(self) -> list[Entry]:
        return self._entries(navigation.NAVBAR)

    def user_menu(self) -> list[Entry]:
        return self._entries(navigation.USER_MENU)

    def _of_workspace(self, links: list[Link]) -> list[Entry]:
        permitted = [link for link in links if self._can[link.action]]
        return self._entries(permitted, self.request.workspace.code, query=self.environment_query)

    @cached_property
    def _can(self) -> Abilities:
        return Abilities(self.request.user, self.request.workspace)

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
