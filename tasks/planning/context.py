"""Fetching what planning needs from the database."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from tasks.planning.static_scope import PlanningContext
from variables.dates import RunTimes
from variables.expressions import expand
from variables.globals import read_global
from variables.models import GlobalVariable
from variables.scope import Variable
from workspaces.datasets.sharing import readable_schemas
from workspaces.datasets.views import Views, views_of
from workspaces.errors import Refusal
from workspaces.models import Environment, Workspace
from workspaces.utilities.prepared import fetch
from workspaces.warehouse.column_rules import STORED_REFERENCES

STORED = """
    select name, value, origin, globals_used from variables_storedvariable where workspace_id = %s and environment = %s
"""


class GlobalReader:
    """A reader of global variables as they were at one moment. It does not check permissions."""

    def __init__(self, environment: str, as_of: datetime, times: RunTimes) -> None:
        self.development, self.as_of, self.times = environment == Environment.DEV, as_of, times
        self.seen: dict[str, Variable | None] = {}

    def __call__(self, name: str) -> Variable | None:
        if name not in self.seen:
            self.seen[name] = self.read(name)
        return self.seen[name]

    def read(self, name: str) -> Variable | None:
        found = read_global(name, development=self.development, as_of=self.as_of)
        if found is None:
            return None
        try:
            text = expand(found.text, self.times, None) if found.kind == "date" else found.text
        except Refusal:
            # The original message would quote a value that may be controlled.
            raise Refusal(f"The date expression of the global {name} fails for this date. Tell its owner.") from None
        return Variable(text, "global", (name,), secret=found.kind == "secret", controlled=found.controlled)


class GivenGlobals(GlobalReader):
    """The globals of a test. It never reads a controlled or secret value, and so needs no permission for one."""

    def __init__(self, environment: str, as_of: datetime, times: RunTimes, given: Mapping[str, str]) -> None:
        super().__init__(environment, as_of, times)
        self.given = given

    def read(self, name: str) -> Variable | None:
        if not (found := GlobalVariable.objects.filter(name=name).first()):
            return None
        is_secret = found.kind == GlobalVariable.Kind.SECRET
        if name in self.given:
            text = expand(self.given[name], self.times, None) if found.kind == "date" else self.given[name]
            return Variable(text, "global, given by the test", secret=is_secret, controlled=found.controlled)
        if is_secret or found.controlled:
            kind = "a secret" if is_secret else "under permission control"
            raise Refusal(f"The global {name} is {kind}, so a test cannot read it. Give it a value under globals.")
        return super().read(name)


def stored_variables_of(workspace: Workspace, environment: str) -> dict[str, Variable]:
    rows = fetch(STORED, [workspace.pk, str(environment)])
    return {name: Variable(value, f"stored, {origin}", tuple(used)) for name, value, origin, used in rows}


def planning_context_of(
    workspace: Workspace,
    environment: str,
    read: GlobalReader,
    schemas: Mapping[str, str] | None = None,
    stored_names: list[str] | None = None,
    views: Views | None = None,
    references: Iterable[Sequence[str]] | None = None,
) -> PlanningContext:
    """Build the planning context. The last four arguments are looked up unless the caller passes them."""
    stored = frozenset(stored_variables_of(workspace, environment) if stored_names is None else stored_names)
    views = views_of(workspace.pk, environment) if views is None else views
    if references is None:
        query = STORED_REFERENCES.format(workspace="%s", environment="%s")
        references = fetch(f"select {query}", [workspace.pk, str(environment)])[0][0]
    pairs = frozenset((child, parent) for child, parent in references if child != parent)
    return PlanningContext(
        workspace.code, schemas or readable_schemas(workspace, environment), read.times, read, stored, views, pairs
    )
