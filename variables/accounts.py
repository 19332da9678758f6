"""Finds the people who are responsible for an account or a global, and sends them notifications."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import Q

from variables.models import GlobalVariable
from variables.models.grant import Account
from workspaces.accounts.notifications import notify
from workspaces.accounts.role_holders import active_people, members
from workspaces.errors import Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.utilities.phrases import listed

# These paths are fixed because commands and the scheduler do not load the URL patterns, which is slow.
OWN_PERMISSIONS = "/permissions/"
GIVEN_GRANTS = "/permissions/grants/"
OWN_REQUESTS = "/permissions/requests/"
INBOX = "/permissions/inbox/"


def find_person(name: str) -> User:
    if user := User.people().filter(username=name).first():
        return user
    raise Refusal(f"There is no user {name}. Check the name, or create one with `tierflow adduser`.")


def accounts_of(user: User, action: Action) -> Q:
    """Return a filter for the grants or requests of the user and of certain production accounts.

    These are the accounts of the workspaces in which the user may perform `action`.
    """
    return Q(user=user) | Q(workspace__in=Workspace.objects.permitted(user, action))


def holders(account: Account) -> list[User]:
    """Return the people responsible for an account: the user, or the workspace's admins."""
    return [account] if isinstance(account, User) else list(members([account], Action.ADMINISTER))


def approvers(variable: GlobalVariable, requester: User | None = None) -> list[User]:
    """Return who decides a request: the owner, or the system administrators if the owner cannot."""
    others = active_people().exclude(pk=requester.pk) if requester else active_people()
    return list(others.filter(pk=variable.owner_id) or others.filter(is_superuser=True))


class Notices:
    """Collects the notifications of one action, so that each person gets one for all the variables."""

    def __init__(self, actor: User | None = None) -> None:
        self.actor = actor
        self.names: dict[tuple[User, str, str, str], list[str]] = defaultdict(list)

    def add(self, users: Iterable[User], before: str, variable: GlobalVariable, after: str, path: str) -> None:
        for user in set(users) - {self.actor}:
            self.names[user, before, after, path].append(variable.name)

    def send(self) -> None:
        for (user, before, after, path), names in self.names.items():
            notify([user], f"{before} {listed(names)}{after}", path)
