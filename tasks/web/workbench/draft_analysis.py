"""What can be said about an activity while it is being typed: its parameters, their values, and its warnings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from django.utils import timezone

from tasks.definition.activities import unsaved
from tasks.definition.catalog import Catalog, Outline
from tasks.definition.parameters import complete_parameters
from tasks.definition.scope import Names
from tasks.documents.errors import DefinitionError
from tasks.documents.nested_form import NestedForm, Tree
from tasks.models import Activity, Template
from tasks.planning.context import GlobalReader, stored_variables_of
from tasks.planning.resource_usage import LOOP_INDEX
from tasks.schema.spec import ActivitySpec, DtpSpec
from tasks.schema.validation import validated
from tasks.web.workbench.from_form import activity_document
from tasks.web.workbench.listing import outline_of
from variables.access import denied, hidden_from
from variables.dates import RunTimes
from variables.expressions import is_date_format
from variables.scope import Layer, Scope, Variable, start_parameters
from workspaces.datasets.sharing import readable_schemas
from workspaces.errors import Refusal
from workspaces.models import User

IN_A_RUN = Variable(None, "known only in a run")
HIDDEN = Variable(None, "hidden without permission", controlled=True)
SECRET = Variable(None, "secret", secret=True, controlled=True)


@dataclass(frozen=True)
class DraftAnalysis:
    """`spec` is the form's activity without the parts that have `faults`."""

    user: User
    names: Names
    spec: ActivitySpec
    faults: list[DefinitionError] = field(default_factory=list)

    @classmethod
    def of(cls, user: User, activity: Activity, sheet: NestedForm) -> "DraftAnalysis":
        document = activity_document(sheet) | {"code": activity.code}
        stored = outline_of(activity.dtp)
        return cls.lenient(user, document, lambda: unsaved(activity.dtp, document, activity.code, stored))

    @classmethod
    def of_template(cls, user: User, template: Template, operation: Tree, parameters: Tree) -> "DraftAnalysis":
        """As the only operation of an activity in a DTP that has nothing else."""
        names = Names(Catalog(template.workspace), Outline(DtpSpec(code=template.code), {}))
        document = {"code": template.code, "operations": [operation], "parameters": parameters}

        def settled() -> tuple[Names, ActivitySpec]:
            spec = validated(ActivitySpec, document)
            return names, spec.model_copy(update={"parameters": complete_parameters(names, spec, {})})

        return cls.lenient(user, document, settled)

    @classmethod
    def lenient(cls, user: User, document: Tree, read: Callable[[], tuple[Names, ActivitySpec]]) -> "DraftAnalysis":
        faults: list[DefinitionError] = []
        while True:
            try:
                return cls(user, *read(), faults)
            except DefinitionError as fault:
                faults.append(fault)
                leave_out(document, fault)

    @cached_property
    def upstreams(self) -> dict[str, ActivitySpec]:
        found = {}
        for name in self.spec.after:
            owner, _, code = name.rpartition("/")
            dtp = self.names.catalog.dtp(owner) if owner else self.names.dtp
            if dtp and code in dtp.activities:
                found[name] = dtp.activities[code]
        return found

    def scope(self, times: RunTimes | None = None, tried: dict[str, str] | None = None) -> Scope:
        """As in a run with the DTP's defaults, but for the `tried` values."""
        head = self.names.dtp.head
        outer = BeforeRun(self, times or RunTimes.at(timezone.now(), self.names.catalog.workspace.timezone))
        given = {name: Variable(text, "typed here") for name, text in (tried or {}).items()}
        unset = {name: IN_A_RUN for name, parameter in head.parameters.items() if parameter.default is None}
        chosen = unset | {name: value for name, value in given.items() if name in head.parameters}
        try:
            parameters = start_parameters(head.code, head.parameters, chosen, outer, is_call=False)
        except Refusal as refusal:
            parameters = dict.fromkeys(head.parameters, Variable(None, str(refusal)))
        return Layer(outer, parameters | given)


def leave_out(document: Tree, fault: DefinitionError) -> None:
    """Operations and loadings keep their numbers."""
    key, below = str(fault.place.path[0]), fault.place.path[1:]
    if key == "operations" and below:
        operation = document[key][below[0]]
        setter = operation.get("set_variables", {})
        document[key][below[0]] = {"set_variables": setter | {"fields": []}} if setter.get("fields") else {"sql": ""}
    elif key == "loadings" and below:
        document[key][below[0]] = {"dataset": ""}
    elif key in ("parameters", "outputs") and below and below[0] in document[key]:
        del document[key][below[0]]
    else:
        del document[key]


class BeforeRun(Scope):
    """What is known before a run, as far as one person may see it. A secret is never read."""

    def __init__(self, analysis: DraftAnalysis, times: RunTimes) -> None:
        self.analysis, self.times, self.catalog = analysis, times, analysis.names.catalog
        self.workspace, self.environment = self.catalog.workspace, self.catalog.workspace.editing_environment
        self.read_global = GlobalReader(self.environment, timezone.now(), times)

    @cached_property
    def stored(self) -> dict[str, Variable]:
        return stored_variables_of(self.workspace, self.environment)

    def inherited(self, name: str) -> Variable | None:
        names = self.analysis.names
        if name == LOOP_INDEX:
            return Variable("1", "first pass")
        if name in names.own and name not in names.dtp.head.parameters:
            return IN_A_RUN
        if is_date_format(name):
            return None
        if stored := self.stored.get(name):
            return replace(HIDDEN, controlled=False) if hidden_from(self.analysis.user, stored.globals_used) else stored
        is_other = self.catalog.is_global(name) or name in self.catalog.workspace_names
        return IN_A_RUN if not is_other and names.may_be_in_scope(name) else None

    def schema(self, workspace: str) -> str | None:
        is_known = workspace in self.catalog.workspace_names
        return readable_schemas(self.workspace, self.environment).get(workspace) if is_known else None

    def stored_global(self, name: str) -> Variable | None:
        if not (variable := self.catalog.globals.get(name)):
            return None
        found = SECRET if variable.kind == "secret" else self.read_global(name)
        if found and found.secret:
            return SECRET
        return HIDDEN if found and found.controlled and denied(self.analysis.user, [name]) else found

    def cross_node(self, source: str, output: str) -> Variable:
        upstream = self.analysis.upstreams.get(source)
        declared = upstream.outputs.get(output) if upstream else None
        return (
            Variable(declared.default, "the output's default")
            if declared and declared.default is not None
            else IN_A_RUN
        )

    def known_names(self) -> set[str]:
        return self.analysis.names.own
