"""The table of input parameters and the warnings, which are updated while the user types."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tasks.definition.values import inspect_parameter
from tasks.documents.errors import DefinitionWarning
from tasks.documents.nested_form import NestedForm
from tasks.schema.code import argument_parameters, input_names
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.to_form import parameter_values
from variables.access import denied
from variables.expressions import EXAMPLES, is_date_format, referenced_names
from variables.scope import BIZDATE, Layer, Scope, Variable, resolve
from workspaces.errors import Refusal

TYPES = {
    "workspace_name": "Workspace name",
    "global": "Global",
    "local": "Local",
    "cross_node": "Cross-node",
    "non_variable": "Non-variable",
}
INSERT_AS = {"": "value", "name": "name", "list": "list", "sql": "sql"}
MAX_WARNINGS = 50


@dataclass
class Input:
    name: str
    row: NestedForm
    is_used: bool
    is_locked: bool
    today: Variable | None = None
    problem: str = ""


def inputs_of(analysis: DraftAnalysis, form: NestedForm, *, is_template: bool = False) -> dict[str, Any]:
    """Return the table's context, and give the form a row for each name in the code. Existing rows are kept."""
    spec, typed = analysis.spec, form.part("parameters").values
    # The arguments of a template are edited in its operation.
    arguments = argument_parameters(spec, analysis.names.catalog.templates)
    form.values["parameters"] = {
        name: typed.get(name) or parameter_values(each)
        for name, each in spec.parameters.items()
        if name not in arguments
    }
    rows = {row.path[-1]: row for row in form.rows("parameters")}
    used = input_names(spec, analysis.names.catalog.templates)
    locked = denied(analysis.user, (name for name, row in rows.items() if row.text("type") == "global"))
    inputs = [Input(name, row, name in used, name in locked) for name, row in rows.items()]
    if inputs:
        scope = analysis.scope()
        for each in inputs:
            # A template's value may refer to variables that only the activity defines.
            evaluate(analysis, Layer(scope, activity_variables(each)) if is_template else scope, each)
    outputs = ((code, name) for code, upstream in analysis.upstreams.items() for name in upstream.outputs)
    return {
        "inputs": inputs,
        "has_locks": bool(locked),
        "sources": {f"{code}:{name}": f"{code} › {name}" for code, name in outputs},
        "types": TYPES,
        "insert_as": INSERT_AS,
        "date_expressions": dict(EXAMPLES),
        "variables": sorted({*analysis.names.own, *spec.parameters}),
    }


def evaluate(analysis: DraftAnalysis, scope: Scope, entry: Input) -> None:
    parameter = analysis.spec.parameters[entry.name]
    if entry.row.text("type") == "non_variable" or (
        entry.row.text("type") == "cross_node" and not entry.row.flag("from")
    ):
        return
    if error := next((each for each in analysis.errors if each.place.path[:2] == ("parameters", entry.name)), None):
        entry.problem = error.problem
        return
    try:
        entry.today = resolve(entry.name, parameter, scope)
        entry.problem = " ".join(each.message for each in inspect_parameter(analysis.names, entry.name, parameter))
    except Refusal as refusal:
        entry.problem = str(refusal)


def activity_variables(entry: Input) -> dict[str, Variable]:
    names = referenced_names(entry.row.text("value")) or [entry.name]
    return {name: Variable(None, "from the activity") for name in names if name != BIZDATE and not is_date_format(name)}


def warnings_in(form: NestedForm, notices: Iterable[DefinitionWarning]) -> list[tuple[str, DefinitionWarning]]:
    """Return each warning with the name of its field."""
    return [(form.locate(notice.place.path), notice) for notice in list(notices)[:MAX_WARNINGS]]
