"""Analyse an activity while it is being edited: its parameters, their values and its warnings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from django.utils import timezone

from tasks.definition.activities import unsaved_activity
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

RUNTIME_ONLY = Variable(None, "known only in a run")
HIDDEN = Variable(None, "hidden without permission", controlled=True)
SECRET = Variable(None, "secret", secret=True, controlled=True)


@dataclass(frozen=True)
class DraftAnalysis:
    """The analysis of an unsaved activity. `spec` omits the entries that are invalid, and `errors` says why."""

    user: User
    names: Names
    spec: ActivitySpec
    errors: list[DefinitionError] = field(default_factory=list)

    @classmethod
    def of(cls, user: User, activity: Activity, form: NestedForm) -> "DraftAnalysis":
        document = activity_document(form) | {"code": activity.code}
        stored = outline_of(activity.dtp)
        return cls.lenient(user, document, lambda: unsaved_activity(activity.dtp, document, activity.code, stored))

    @classmethod
    def of_template(cls, user: User, template: Template, operation: Tree, parameters: Tree) -> "DraftAnalysis":
        """Analyse a template as if it were the only operation in an otherwise empty DTP."""
        names = Names(Catalog(template.workspace), Outline(DtpSpec(code=template.code), {}))
        document = {"code": template.code, "operations": [operation], "parameters": parameters}

        def read() -> tuple[Names, ActivitySpec]:
            spec = validated(ActivitySpec, document)
            return names, spec.model_copy(update={"parameters": complete_parameters(names, spec, {})})

        return cls.lenient(user, document, read)

    @classmethod
    def lenient(cls, user: User, document: Tree, read: Callable[[], tuple[Names, ActivitySpec]]) -> "DraftAnalysis":
        errors: list[DefinitionError] = []
        while True:
            try:
                return cls(user, *read(), errors)
            except DefinitionError as error:
                errors.append(error)
                remove_invalid(document, error)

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
        """Return the scope of a run with the DTP's defaults, overridden by the `tried` values."""
        head = self.names.dtp.head
        workspace = self.names.catalog.workspace
        outer = DraftScope(self, (times or RunTimes.at(timezone.now(), workspace.timezone)).on(workspace.working_days))
        given = {name: Variable(text, "typed here") for name, text in (tried or {}).items()}
        unset = {name: RUNTIME_ONLY for name, parameter in head.parameters.items() if parameter.default is None}
        chosen = unset | {name: value for name, value in given.items() if name in head.parameters}
        try:
            parameters = start_parameters(head.code, head.parameters, chosen, outer, is_call=False)
        except Refusal as refusal:
            parameters = dict.fromkeys(head.parameters, Variable(None, str(refusal)))
        return Layer(outer, parameters | given)


def remove_invalid(document: Tree, error: DefinitionError) -> None:
    """Remove the invalid entry from the document. An operation or loading is blanked, to keep the numbering."""
    key, below = str(error.place.path[0]), error.place.path[1:]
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


class DraftScope(Scope):
    """The variables that are known before a run and that the user may see. Secrets are never read."""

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
            return RUNTIME_ONLY
        if is_date_format(name):
            return None
        if stored := self.stored.get(name):
            return replace(HIDDEN, controlled=False) if hidden_from(self.analysis.user, stored.globals_used) else stored
        is_other = self.catalog.is_global(name) or name in self.catalog.workspace_names
        return RUNTIME_ONLY if not is_other and names.may_be_in_scope(name) else None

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
            else RUNTIME_ONLY
        )

    def known_names(self) -> set[str]:
        return self.analysis.names.own
