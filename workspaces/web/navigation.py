"""Where each app registers its tabs, navigation entries and search sources."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from workspaces.models import User
from workspaces.permissions import Action
from workspaces.web.excerpts import Excerpt


@dataclass(frozen=True)
class Link:
    """A navigation link.

    It is marked as current on pages whose URL name starts with a prefix in `covers`. The default prefix is the first
    word of its own URL name.
    """

    label: str
    url_name: str
    icon: str
    order: int
    section: str = ""
    covers: tuple[str, ...] = ()
    action: Action = Action.VIEW
    shown: Callable[[User], bool] = lambda user: True
    count: Callable[[User], int] | None = None

    def is_current(self, url_name: str) -> bool:
        return url_name == self.url_name or url_name.startswith(self.covers or self.url_name.partition("_")[0] + "_")


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    context: str = ""
    excerpt: Excerpt | None = None


@dataclass(frozen=True)
class SearchProvider:
    """A search source. `find(user, text, limit)` returns at most `limit` hits that the user may see."""

    label: str
    icon: str
    order: int
    find: Callable[[User, str, int], Iterable[Hit]]


TABS: list[Link] = []
SETTINGS: list[Link] = []
PANEL: list[Link] = []
NAVBAR: list[Link] = []
USER_MENU: list[Link] = []
SEARCH: list[SearchProvider] = []


def administration(label: str, url_name: str, icon: str, order: int) -> Link:
    """Return a link for the navigation panel that only system administrators see."""
    return Link(label, url_name, icon, order, section="Administration", shown=lambda user: user.is_superuser)
