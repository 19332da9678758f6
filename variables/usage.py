"""What uses a global. The tasks app knows, and registers its finder here because imports go the other way."""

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
    """Within the workspace, such as daily/totals."""
    kind: str
    """activity, DTP, template, published version or run."""
    authors: frozenset[int] = frozenset()
    """Who saved its activities, and so need permission as well."""
    in_production: bool = False
    """The production account runs it."""
    needs_no_control: bool = False
    """It stands where only a global without permission control may: in a Local, a default, a call or a loop."""
    activity_id: int | None = None


FINDERS: list[str] = []
"""Paths of functions with the arguments of `uses_of`. They are imported when needed, so that commands start fast."""


def uses_of(names: Collection[str] | None = None, workspace: Workspace | None = None) -> list[Use]:
    """The uses of the named globals (None: of any) in the workspace (None: in all)."""
    uses = [use for finder in FINDERS for use in import_string(finder)(names, workspace)]
    return sorted(uses, key=lambda use: (use.workspace.code, use.label, use.name))


def visible_to(reader: User, uses: Iterable[Use]) -> list[Use]:
    visible = set(Workspace.objects.permitted(reader, Action.VIEW).values_list("pk", flat=True))
    return [use for use in uses if use.workspace.pk in visible]


def describe(uses: list[Use], reader: User) -> str:
    """Names only what the reader may see."""
    named = [f"the {use.kind} {use.label} in {use.workspace}" for use in visible_to(reader, uses)[:MAX_NAMED]]
    if rest := len(uses) - len(named):
        named.append(f"{rest} more" if named else "a workspace that you are no member of")
    return ", ".join(named)
