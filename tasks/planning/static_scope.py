"""The values that can be known before a run starts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from variables.dates import RunTimes
from variables.expressions import is_date_format
from variables.scope import LATER, Scope, Variable
from workspaces.datasets.views import Views

ANY_NAME = "*"
"""A marker for the scope of a loop whose columns are unknown, so that any name could be one of them."""


@dataclass(frozen=True)
class PlanningContext:
    """What planning needs from outside the definitions."""

    workspace: str
    schemas: Mapping[str, str]
    """The schemas of this workspace and of those that share with it, keyed by workspace code."""
    times: RunTimes
    read_global: Callable[[str], Variable | None]
    changing: frozenset[str] = frozenset()
    """The variables whose values are known only at run time: the stored ones, and those that the run sets."""
    views: Views = field(default_factory=dict)
    references: frozenset[tuple[str, str]] = frozenset()
    """Each dataset whose column rules reference another, with that other."""

    @property
    def schema(self) -> str:
        return self.schemas[self.workspace]


class StaticScope(Scope):
    """The scope used for planning. It records each variable that is looked up, as the node reads those variables."""

    def __init__(self, planning_context: PlanningContext, known: Mapping[str, Variable]) -> None:
        self.planning_context, self.known, self.times = planning_context, known, planning_context.times
        self.asked: set[str] = set()

    def within(self, variables: Mapping[str, Variable]) -> "StaticScope":
        """Return an inner scope with an operation loop's variables. Its lookups are recorded in this scope."""
        inner = StaticScope(self.planning_context, {**self.known, **variables})
        inner.asked = self.asked
        return inner

    def inherited(self, name: str) -> Variable | None:
        self.asked.add(name)
        may_come = name in self.planning_context.changing or (ANY_NAME in self.known and not is_date_format(name))
        return self.known.get(name) or (LATER if may_come else None)

    def referenced(self, name: str) -> Variable | None:
        found = self.inherited(name) or self.workspace_name(name) or self.global_variable(name)
        return found or (None if is_date_format(name) else LATER)

    def schema(self, workspace: str) -> str | None:
        return self.planning_context.schemas.get(workspace)

    def stored_global(self, name: str) -> Variable | None:
        found = self.planning_context.read_global(name)
        # Every member can see a plan, so no controlled value may influence it.
        return replace(found, text=None) if found and found.controlled else found
