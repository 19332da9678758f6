"""The code inside an activity, and the names in it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from tasks.definition.spec import ActivitySpec, LoadingSpec, OperationSpec, TemplateSpec
from variables import python, shell, sql
from variables.placeholders import may_hold_placeholder

Language = Literal["sql", "python", "shell"]
NAME_FINDERS = {"sql": sql.find_names, "python": python.find_names, "shell": shell.find_names}


@dataclass(frozen=True, slots=True)
class Piece:
    """One text that an author wrote."""

    place: str
    """For people: 'operation 2 (insert)'. Unique in its activity."""
    text: str
    form: Literal["query", "expression", "script", "external", "python", "shell"]
    """A script is a list of SQL statements. An external query runs on a connection."""
    path: tuple[str | int, ...]
    """Where it stands in the activity's document."""

    @property
    def language(self) -> Language:
        return self.form if self.form == "python" or self.form == "shell" else "sql"

    def names(self, listed: Collection[str]) -> list[str]:
        return NAME_FINDERS[self.language](self.text, listed) if may_hold_placeholder(self.text) else []


def written_out(operation: OperationSpec, templates: Mapping[str, TemplateSpec]) -> OperationSpec:
    """The operation itself or, for a template, one that holds the template's code."""
    if operation.template is None:
        return operation
    template = templates[f"{operation.template}:{operation.version}"]
    return OperationSpec.model_validate({template.kind: getattr(template, template.kind), "loop": operation.loop})


def property_piece(activity: ActivitySpec, key: Literal["condition", "slice", "reporting_filter"]) -> Piece | None:
    places = {"condition": "run condition", "slice": "slice", "reporting_filter": "reporting layer filter"}
    text = getattr(activity, key)
    return Piece(places[key], text, "expression", (key,)) if text.strip() else None


def loading_pieces(index: int, loading: LoadingSpec) -> Iterator[Piece]:
    place, path = f"loading {index + 1}", ("loadings", index)
    if loading.query:
        yield Piece(f"{place}, query", loading.query, "external", (*path, "query"))
    for column, expression in loading.columns.items():
        yield Piece(f"{place}, column {column}", expression, "expression", (*path, "columns", column))
    if loading.where.strip():
        yield Piece(f"{place}, filter", loading.where, "expression", (*path, "where"))


def operation_pieces(index: int, operation: OperationSpec) -> Iterator[Piece]:
    """The operation must be written out."""
    kind = operation.kind
    place, path = f"operation {index + 1} ({kind})", ("operations", index, kind)
    if operation.update:
        for column, expression in operation.update.set.items():
            yield Piece(f"{place}, column {column}", expression, "expression", (*path, "set", column))
        if operation.update.where.strip():
            yield Piece(f"{place}, condition", operation.update.where, "expression", (*path, "where"))
    elif holder := operation.check or operation.set_variables:
        yield Piece(place, holder.query, "query", (*path, "query"))
    elif kind == "python" or kind == "shell":
        yield Piece(place, getattr(operation, kind), kind, path)
    elif kind == "sql":
        yield Piece(place, operation.sql or "", "script", path)
    else:
        yield Piece(place, getattr(operation, kind), "expression" if kind == "delete" else "query", path)


def pieces(activity: ActivitySpec, templates: Mapping[str, TemplateSpec]) -> list[Piece]:
    """All the activity's code, in the order in which it runs."""
    found = [property_piece(activity, "condition"), property_piece(activity, "slice")]
    for index, loading in enumerate(activity.loadings):
        found += loading_pieces(index, loading)
    for index, operation in enumerate(activity.operations):
        found += operation_pieces(index, written_out(operation, templates))
    found.append(property_piece(activity, "reporting_filter"))
    return [piece for piece in found if piece]


def input_names(activity: ActivitySpec, templates: Mapping[str, TemplateSpec]) -> list[str]:
    """The names of the activity's input parameters, in order of first use."""
    return list(
        dict.fromkeys(name for piece in pieces(activity, templates) for name in piece.names(activity.parameters))
    )
