"""What a definition refers to (its `uses`), and the warnings that it is saved with."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from tasks.definition import values
from tasks.definition.catalog import Catalog
from tasks.definition.inspection import CodeProblem, Table, inspect, undeclared_outputs
from tasks.definition.links import link_uses
from tasks.definition.scope import Names
from tasks.documents.errors import DefinitionWarning, Path, Place
from tasks.documents.pieces import Piece
from tasks.engines.names import BUILT_IN
from tasks.planning.resource_usage import loop_piece
from tasks.schema.code import loadings_of, operations_of, pieces
from tasks.schema.spec import ActivitySpec, KeptAnalysis, LoopSpec, TemplateSpec
from variables.access import denied
from variables.placeholders import Value
from variables.spec import ParameterSpec
from variables.sql import UNKNOWN
from workspaces.errors import suggestion
from workspaces.models import User
from workspaces.warehouse.names import SCHEMA_ENDINGS


class Review:
    def __init__(self, place: Place, kept: Mapping[str, KeptAnalysis] | None = None) -> None:
        self.place, self.kept = place, kept or {}
        self.uses: set[str] = set()
        self.warnings: list[DefinitionWarning] = []

    def warn(self, path: Path, label: str, problems: Iterable[CodeProblem]) -> None:
        self.warnings += [
            DefinitionWarning(self.place.at(*path), label, one.message, one.line, one.column) for one in problems
        ]

    def use(self, kind: str, subjects: Iterable[str | None]) -> None:
        self.uses.update(f"{kind}:{subject}" for subject in subjects if subject)

    def value(self, names: Names, path: Path, label: str, text: str | None) -> None:
        if text and "$" in text:
            referred, problems = values.inspect_value(names, text)
            self.use("global", referred)
            self.warn(path, label, problems)

    def code(self, catalog: Catalog, piece: Piece, sample_values: Mapping[str, Value]) -> frozenset[Table]:
        tables, problems = inspect(piece, sample_values, self.kept.get(piece.place))
        self.use("reads", (dataset_of(catalog, table) for table in tables))
        self.warn(piece.path, piece.place, problems)
        return tables


def dataset_of(catalog: Catalog, table: Table) -> str | None:
    schema, name = table
    if UNKNOWN in name or name.startswith("pg_"):
        return None
    if schema is None:
        return name
    hosts = (schema.removesuffix(ending) for ending in SCHEMA_ENDINGS)
    host = next((host for host in hosts if host in catalog.workspace_names), None)
    return catalog.dataset_name(f"{host}.{name}") if host else None


def review_activity(
    names: Names,
    activity: ActivitySpec,
    author: User | None,
    dropped: Mapping[str, ParameterSpec],
    kept: Mapping[str, KeptAnalysis] | None = None,
) -> tuple[list[str], list[DefinitionWarning]]:
    """Return the uses and warnings of an activity in its stored form.

    `author` is the user who would become its author, and `kept` contains its stored analyses.
    """
    catalog, review = names.catalog, Review(Place(names.dtp.head.code, activity.code), kept)
    code = pieces(activity, catalog.templates)
    review_code(review, names, activity, code)
    review_parameters(review, names, activity, code)
    for name in dropped:
        advice = suggestion(name, activity.parameters)
        review.warn(
            ("parameters", name), f"parameter {name}", [CodeProblem(f"No code uses it, so it is left out.{advice}")]
        )
    if activity.call and activity.timeout != ActivitySpec.model_fields["timeout"].default:
        problem = f"It covers only the run condition. Set timeouts on the activities of {activity.call.dtp}."
        review.warn(("timeout",), "timeout", [CodeProblem(problem)])
    for name, argument in activity.call.parameters.items() if activity.call else ():
        review.value(names, ("call", "parameters", name), f"argument {name}", argument)
    used = [name for name, parameter in activity.parameters.items() if parameter.type == "global"]
    review.use("global", (name for name in used if name in catalog.globals))
    controlled = [name for name in used if name in catalog.globals and catalog.globals[name].controlled]
    for name in denied(author.responsible, controlled) if author else ():
        problem = f"{author} lacks permission to use the global variable {name}, so nobody can run the activity."
        review.warn(("parameters", name), f"parameter {name}", [CodeProblem(f"{problem} Request the permission.")])
    review.use("target", [activity.target])
    review.use("connection", {activity.engine} - BUILT_IN.keys())
    loadings = loadings_of(activity)
    sources = [*activity.reads, *(name for loading in loadings for name in loading.datasets_read)]
    review.use("reads", (catalog.dataset_name(name) for name in sources if name))
    for loading in loadings:
        for kind, name in loading.uses.items():
            review.use(kind, [name])
    review.use("template", (operation.template for operation in activity.operations))
    return sorted(review.uses.union(link_uses(activity))), review.warnings


def review_code(review: Review, names: Names, activity: ActivitySpec, code: list[Piece]) -> None:
    catalog = names.catalog
    variables = {name: entry for name, entry in activity.parameters.items() if entry.type != "non_variable"}
    sample_values = {name: values.static_value(names, name, entry) for name, entry in variables.items()}
    brings_tables = any(each.brings_tables for each in operations_of(activity, catalog.templates))
    for piece in code:
        tables = review.code(catalog, piece, sample_values)
        if not brings_tables:
            review.warn(piece.path, piece.place, missing_datasets(catalog, tables, piece.text))
        review.warn(piece.path, piece.place, undeclared_outputs(piece, activity.outputs))
        if target := catalog.datasets.get(activity.target or ""):
            review.warn(piece.path, piece.place, missing_column(piece, target.code, target.columns))


def missing_datasets(catalog: Catalog, tables: Iterable[Table], text: str) -> Iterator[CodeProblem]:
    for name in sorted({name for table in tables if (name := dataset_of(catalog, table))}):
        if name not in catalog.datasets and name not in catalog.shared and not may_be_cte(name, text):
            yield CodeProblem(f"There is no dataset {name}.{catalog.hint(name, catalog.datasets, catalog.shared)}")


def may_be_cte(name: str, text: str) -> bool:
    """In SQL that the parser does not know, the names of CTEs count as tables."""
    return bool(
        re.search(rf'(\bwith|\brecursive|,)\s*"?{re.escape(name)}"?\s*(\([^()]*\)\s*)?as\b[\s\w]*\(', text, re.I)
    )


def missing_column(piece: Piece, target: str, columns: Mapping[str, str]) -> Iterator[CodeProblem]:
    if piece.path[-2:-1] in (("set",), ("columns",)) and (column := str(piece.path[-1])) not in columns:
        yield CodeProblem(f"The dataset {target} has no column {column}.{suggestion(column, columns)}")


def review_parameters(review: Review, names: Names, activity: ActivitySpec, code: list[Piece]) -> None:
    for name, parameter in activity.parameters.items():
        path, label = ("parameters", name), f"parameter {name}"
        review.value(names, (*path, "value"), label, parameter.value)
        review.warn(path, label, values.inspect_parameter(names, name, parameter))
        if parameter.type == "local" and parameter.value is None and not names.may_be_in_scope(name):
            for piece in [piece for piece in code if name in piece.names(activity.parameters)][:1]:
                review.warn(piece.path, piece.place, [values.unresolved(names, name, piece.text)])


def review_head(names: Names) -> tuple[list[str], list[DefinitionWarning]]:
    head, review = names.dtp.head, Review(Place(names.dtp.head.code))
    for name, parameter in head.parameters.items():
        path, label = ("parameters", name, "default"), f"parameter {name}"
        review.value(names, path, label, parameter.default)
        review.warn(path, label, values.inspect_default(name, parameter))
    for index, loop in enumerate(head.loops):
        review_loop(review, names, index, loop)
    review.use("reads", (names.catalog.dataset_name(each.dataset or "") for each in head.triggers))
    return sorted(review.uses), review.warnings


def review_loop(review: Review, names: Names, index: int, loop: LoopSpec) -> None:
    path = ("loops", index, loop.kind)
    piece = replace(loop_piece(loop), path=path)
    referred = piece.names(())
    workspaces = names.catalog.workspace_names
    review.code(names.catalog, piece, {name: Value(name if name in workspaces else None) for name in referred})
    if loop.count is not None and not referred and not loop.count.strip().isdecimal():
        review.warn(
            path, piece.place, [CodeProblem("The count must be a whole number, or a ${name} that contains one.")]
        )
    review.use("global", values.globals_among(names, referred))
    review.warn(path, piece.place, values.inspect_references(names, referred, loop.text))


def review_template(catalog: Catalog, template: TemplateSpec) -> list[DefinitionWarning]:
    """Return the warnings for a template's code. Its values are checked in the activities that use it."""
    review, kind = Review(Place(template=template.code)), template.kind
    for piece in template.operation().pieces:
        entries = {name: template.parameters.get(name, ParameterSpec()) for name in piece.names(template.parameters)}
        sample_values = {
            name: Value(None, one.insert_as) for name, one in entries.items() if one.type != "non_variable"
        }
        review.code(catalog, Piece(kind, piece.text, piece.form, (kind,)), sample_values)
    return review.warnings
