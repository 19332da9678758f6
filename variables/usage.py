"""What uses a global. The tasks app knows, and registers its finder here because imports go the other way."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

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
    author: User | None = None
    """Who saved it, and so needs permission as well."""
    in_production: bool = False
    """The production account runs it."""
    activity_id: int | None = None
    dtp: str = ""


Finder = Callable[[Collection[str] | None, Workspace | None], Iterable[Use]]
FINDERS: list[Finder] = []


def uses_of(names: Collection[str] | None = None, workspace: Workspace | None = None) -> list[Use]:
    """The uses of the named globals (None: of any) in the workspace (None: in all)."""
    uses = [use for finder in FINDERS for use in finder(names, workspace)]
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
