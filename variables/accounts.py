"""Finds the people who are responsible for an account or a global, and sends them notifications."""

from collections import defaultdict
from collections.abc import Iterable

from django.contrib.auth.models import Group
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
    if user := User.people().filter(username__iexact=name).first():
        return user
    raise Refusal(f"There is no user {name}. Check the name, or create one with `tierflow adduser`.")


def find_group(name: str) -> Group:
    if group := Group.objects.filter(name__iexact=name).first():
        return group
    raise Refusal(f"There is no group {name}. Check the name, or ask a system administrator to create it.")


def accounts_of(user: User, action: Action) -> Q:
    """Return a filter for the grants or requests of the accounts that the user may act for.

    These are the user, and the production accounts of the workspaces in which the user may perform `action`. The user's
    groups count too, except to administer: one member must not give up what the others need.
    """
    own = Q(user=user) | Q(workspace__in=Workspace.objects.permitted(user, action))
    return own if action == Action.ADMINISTER else own | Q(group__in=user.groups.all())


def holders(account: Account) -> list[User]:
    """Return the people responsible for an account: the user, the group's members or the workspace's admins."""
    if isinstance(account, Group):
        return list(active_people().filter(groups=account))
    return [account] if isinstance(account, User) else list(members([account], Action.ADMINISTER))


def approvers(variable: GlobalVariable, requester: User | None = None) -> list[User]:
    """Return who decides a request: the owner, or the system administrators if the owner cannot."""
    others = active_people().exclude(pk=requester.pk) if requester else active_people()
    return list(others.filter(pk=variable.owner_id) or others.filter(is_superuser=True))


class Notices:
    """Collects the notifications of one action, so that each person gets one for all the variables."""

    def __init__(self, actor: User | None = None) -> None:
        self.actor = actor
        self.names: dict[tuple[User, str, str, str], dict[str, None]] = defaultdict(dict)

    def add(self, users: Iterable[User], before: str, variable: GlobalVariable, after: str, path: str) -> None:
        for user in set(users) - {self.actor}:
            self.names[user, before, after, path][variable.name] = None

    def send(self) -> None:
        for (user, before, after, path), names in self.names.items():
            notify([user], f"{before} {listed(list(names))}{after}", path)
