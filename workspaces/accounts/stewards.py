"""A dataset's stewards: members who may load and edit its rows in every environment."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db import transaction

from workspaces import audit
from workspaces.accounts.members import (
    GROUP_PREFIX,
    Member,
    display_name,
    find_member,
    held_actions,
    keeping_admins,
    require_member,
    set_actions,
)
from workspaces.errors import NotFound
from workspaces.models import Stewardship, User, Workspace
from workspaces.permissions import Action, require


def stewards_of(workspace: Workspace, code: str) -> list[Member]:
    stewardship = workspace.stewardships.filter(dataset=code).first()
    return sorted(held_actions(stewardship), key=display_name) if stewardship else []


def steward_names(workspace: Workspace) -> dict[str, list[str]]:
    """Return the names of the stewards of all datasets, by dataset code."""
    names = defaultdict(list)
    for path, prefix in (("user_permissions__user__username", ""), ("group_permissions__group__name", GROUP_PREFIX)):
        for code, name in workspace.stewardships.order_by(path).values_list("dataset", path):
            if name:
                names[code].append(prefix + name)
    return names


@transaction.atomic
def set_stewards(actor: User, workspace: Workspace, code: str, names: Iterable[str]) -> list[str]:
    """Give the dataset exactly these stewards. If it has them already, the actor needs no permission."""
    wanted, current = dict.fromkeys(map(find_member, names)), stewards_of(workspace, code)
    added = [member for member in wanted if member not in current]
    removed = [member for member in current if member not in wanted]
    return change_stewards(actor, workspace, code, added, removed) if added or removed else []


def change_stewards(
    actor: User, workspace: Workspace, code: str, add: Collection[Member] = (), remove: Collection[Member] = ()
) -> list[str]:
    """Add and remove stewards, and return a sentence for each change."""
    with keeping_admins():
        require(actor, Action.ADMINISTER, workspace)
        if not workspace.datasets.filter(code=code).exists():
            raise NotFound(f"There is no dataset {code}.")
        stewardship, _ = Stewardship.objects.get_or_create(workspace=workspace, dataset=code)
        lines = []
        for member in remove:
            if set_actions(stewardship, member, ()):
                audit.record(actor, "steward.remove", code, workspace, display_name(member))
                lines.append(f"Dataset {code}: removed the steward {display_name(member)}.")
        for member in add:
            require_member(workspace, member)
            if set_actions(stewardship, member, (Action.WRITE,)):
                audit.record(actor, "steward.add", code, workspace, display_name(member))
                lines.append(f"Dataset {code}: added the steward {display_name(member)}.")
        return lines
