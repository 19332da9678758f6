"""The code inside an activity, and the names in it."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

from tasks.documents.pieces import Piece
from tasks.engines.names import dialect_of
from tasks.loadings.base import Loading
from tasks.operations.base import Operation
from tasks.schema.spec import ActivitySpec, TemplateSpec
from variables.placeholders import apply_edits, scan
from variables.spec import FieldSpec, ParameterSpec

ARGUMENT_STEM = 26
ARGUMENT_NAME = re.compile(r"\w+__[0-9]+")


def operations_of(activity: ActivitySpec, templates: Mapping[str, TemplateSpec]) -> list[Operation[Any]]:
    """List the activity's operations, with each template replaced by the operation that it contains."""
    found = []
    for index, spec in enumerate(activity.operations):
        holder = templates[f"{spec.template}:{spec.version}"] if spec.template else spec
        found.append(operation := holder.operation(index, spec.loop))
        operation.dialect = dialect_of(activity.engine)
        if spec.arguments:
            operation.body = operation.rewritten(partial(with_own_names, spec.arguments, index))
    return found


def argument_name(name: str, index: int) -> str:
    """Return the parameter that carries an argument. Each use of a template has its own, so their values can differ."""
    return f"{name[:ARGUMENT_STEM]}__{index + 1}"


def with_own_names(arguments: Mapping[str, str], index: int, code: str) -> str:
    found = (each for each in scan(code, arguments) if each.name in arguments)
    edits = ((each.start + 2, each.start + 2 + len(each.name), argument_name(each.name, index)) for each in found)
    return apply_edits(code, edits)


def argument_parameters(activity: ActivitySpec, templates: Mapping[str, TemplateSpec]) -> dict[str, ParameterSpec]:
    """Return a Local for each argument of a template. It is inserted as the template's own parameter would be."""
    found = {}
    for index, spec in enumerate(activity.operations):
        for name, value in spec.arguments.items():
            own = templates[f"{spec.template}:{spec.version}"].parameters.get(name, ParameterSpec())
            found[argument_name(name, index)] = ParameterSpec(value=value, insert_as=own.insert_as)
    return found


def variables_set(activity: ActivitySpec) -> list[FieldSpec]:
    """List the variables that the activity's operations set. A template sets none."""
    return [field for spec in activity.operations for field in spec.operation().variables_set]


def property_piece(activity: ActivitySpec, key: Literal["condition", "slice", "reporting_filter"]) -> Piece | None:
    places = {"condition": "run condition", "slice": "slice", "reporting_filter": "reporting layer filter"}
    text = getattr(activity, key)
    return Piece(places[key], text, "expression", (key,)) if text.strip() else None


def loadings_of(activity: ActivitySpec) -> list[Loading]:
    return [spec.loading(index) for index, spec in enumerate(activity.loadings)]


def pieces(activity: ActivitySpec, templates: Mapping[str, TemplateSpec]) -> list[Piece]:
    """List all the activity's code, in the order in which it runs."""
    found = [property_piece(activity, "condition"), property_piece(activity, "slice")]
    for loading in loadings_of(activity):
        found += loading.pieces
    for operation in operations_of(activity, templates):
        found += operation.pieces
    found.append(property_piece(activity, "reporting_filter"))
    return [piece for piece in found if piece]


def input_names(activity: ActivitySpec, templates: Mapping[str, TemplateSpec]) -> list[str]:
    """List the names of the activity's input parameters, in order of first use."""
    return list(
        dict.fromkeys(name for piece in pieces(activity, templates) for name in piece.names(activity.parameters))
    )
