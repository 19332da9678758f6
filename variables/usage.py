"""Finds what uses a global. The tasks app registers its finder here, because this app must not import it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.utils.module_loading import import_string

from workspaces.models import User, Workspace
from workspaces.permissions import Action

MAX_NAMED = 5


@dataclass(frozen=True)
class Use:
    name: str
    workspace: Workspace
    label: str
    """The name of what uses the global, within its workspace, such as daily/totals."""
    kind: str
    """One of: activity, DTP, template, published version or run."""
    authors: frozenset[int] = frozenset()
    """The ids of the users who saved the activities. They need permission as well."""
    in_production: bool = False
    """True if the production account runs the code that uses the global."""
    needs_no_control: bool = False
    """True if the use is in a Local, a default, a call or a loop, where a controlled global is not allowed."""
    activity_id: int | None = None
    dtp_id: int | None = None
    through: str = ""
    """How an activity depends on a global that it does not name, such as "the variable RATE"."""


FINDERS: list[str] = []
"""Paths of functions with the arguments of `uses_of`. They are imported when needed, so that commands start fast."""
INDIRECT_FINDERS: list[str] = []
"""Paths of functions that take the names of globals and their direct uses."""


def uses_of(names: Collection[str] | None = None, workspace: Workspace | None = None) -> list[Use]:
    """Return the uses of the named globals in a workspace. None means all globals, or all workspaces."""
    uses = [use for finder in FINDERS for use in import_string(finder)(names, workspace)]
    return sorted(uses, key=lambda use: (use.workspace.code, use.label, use.name))


def all_uses_of(names: Collection[str]) -> list[Use]:
    """Return the uses of the named globals, followed by what needs permission for them without naming them."""
    direct = uses_of(names) if names else []
    return [*direct, *(use for finder in INDIRECT_FINDERS for use in import_string(finder)(names, direct))]


def visible_to(reader: User, uses: Iterable[Use]) -> list[Use]:
    visible = set(Workspace.objects.permitted(reader, Action.VIEW).values_list("pk", flat=True))
    return [use for use in uses if use.workspace.pk in visible]


def describe(uses: list[Use], reader: User) -> str:
    """Describe the uses for a message, naming only those that the reader may see."""
    named = [f"the {use.kind} {use.label} in {use.workspace}" for use in visible_to(reader, uses)[:MAX_NAMED]]
    if rest := len(uses) - len(named):
        named.append(f"{rest} more" if named else "a workspace that you are not a member of")
    return ", ".join(named)
