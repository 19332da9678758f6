"""Letting PostgreSQL check queries and expressions. It parses them as the workspace's reader, and runs none."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property

import psycopg

from tasks.definition.catalog import Catalog
from tasks.definition.inspection import CodeProblem
from tasks.definition.scope import Names
from tasks.definition.values import gives_a_day, static_value
from tasks.documents.errors import DefinitionWarning, Place
from tasks.documents.pieces import Piece
from tasks.planning.resource_usage import loop_piece
from tasks.schema.code import loadings_of, operations_of, property_piece
from tasks.schema.spec import ActivitySpec
from variables import sql
from variables.placeholders import Value, line_and_column
from variables.spec import ParameterSpec
from workspaces.datasets.matching import find_column
from workspaces.datasets.sharing import readable_schemas
from workspaces.errors import Refusal, suggestion
from workspaces.models import Dataset, Workspace
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.describing import describe_query
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, quoted
from workspaces.warehouse.queries import QueryError

LOCK_SECONDS = 0.1
DRY_LOCK_SECONDS = 0.005
"""Only another workspace's dataset can be locked in a dry run, so it goes on with the next query."""
SAMPLE_START = 19731
SAMPLE_DAY = "2000-01-01"
ANY_VALUES = ("42703", "42702", "42803", "42P01")
"""Errors that no value can cause: an unknown, ambiguous or ungrouped column, and an unknown table or alias."""
WRITTEN_ERRORS = ("42", "22", "0A")

Parameters = Mapping[str, ParameterSpec]


@dataclass(frozen=True)
class Subject:
    """A query or an expression to check."""

    piece: Piece
    rows: str = ""
    """The table whose rows an expression sees."""
    fills: Dataset | None = None
    """The dataset to which a query's rows go."""

    @property
    def opening(self) -> str:
        return "select (" if self.piece.form == "expression" else ""

    def query(self, filled: sql.Filled) -> str:
        closing = f"\n) from {self.rows}" if self.rows else "\n)" if self.opening else ""
        return self.opening + sql.fragment(filled.text) + closing

    def located(self, error: QueryError, filled: sql.Filled) -> list[CodeProblem]:
        cause = error.cause[:1].upper() + error.cause[1:]
        if not error.position:
            return [CodeProblem(cause)]
        offset = error.position - 1 - len(self.opening)
        # The author did not write the FROM clause, and a file dataset has no table.
        is_in_added_text = self.rows and offset > len(filled.text) + len("\n)")
        return [] if is_in_added_text else [CodeProblem(cause, *filled.place(min(offset, len(filled.text))))]

    def lacks_columns(self, names: Names) -> bool:
        """Return whether it may name a dataset that has no columns yet."""
        text = f"{self.piece.text} {self.rows}".lower()
        return any(not each.columns and code in text for code, each in names.catalog.datasets.items())


class QueryCheck(ExitStack):
    """Checks any number of activities on one connection. If PostgreSQL cannot answer at once, it finds nothing."""

    def __init__(self, workspace: Workspace, dry_run: Connection | None = None, has_followed: bool = False) -> None:
        """`dry_run` is the connection that has a dry run's stand-ins.

        Unless `has_followed` is set, a target that takes its columns from the query may be about to get others.
        """
        super().__init__()
        self.site = Site.of(workspace, workspace.editing_environment, is_dry=bool(dry_run))
        self.workspace, self.dry_run, self.has_followed = workspace, dry_run, has_followed
        self.lock_seconds = DRY_LOCK_SECONDS if dry_run else LOCK_SECONDS
        self.answers: dict[str, list[str] | QueryError] = {}
        self.is_available = True

    @cached_property
    def owner(self) -> Connection:
        return self.dry_run or self.enter_context(connect_as_owner(self.site.timezone))

    @cached_property
    def schemas(self) -> dict[str, str]:
        return readable_schemas(self.workspace, self.workspace.editing_environment)

    def of_activity(self, names: Names, activity: ActivitySpec, warned: Collection[Place]) -> list[DefinitionWarning]:
        place, subjects = Place(names.dtp.head.code, activity.code), self.subjects(names.catalog, activity)
        return list(self.warnings(names, place, subjects, activity.parameters, warned))

    def of_loops(self, names: Names, warned: Collection[Place]) -> list[DefinitionWarning]:
        """Check the activity loops. An operation loop may read its activity's temporary tables."""
        inner = {operation.loop for activity in names.dtp.activities.values() for operation in activity.operations}
        subjects = [
            Subject(replace(loop_piece(loop), path=("loops", index, loop.kind)))
            for index, loop in enumerate(names.dtp.head.loops)
            if loop.count is None and loop.code not in inner
        ]
        used = (name for subject in subjects for name in subject.piece.names(()))
        parameters = {name: ParameterSpec(type=names.type_of_new(name)) for name in used}
        return list(self.warnings(names, Place(names.dtp.head.code), subjects, parameters, warned))

    def subjects(self, catalog: Catalog, activity: ActivitySpec) -> Iterator[Subject]:
        """Yield the activity's SQL in the order in which it runs, as far as its tables are known."""
        target = catalog.datasets.get(activity.target or "")
        rows = quoted(target.code) if target and (self.has_followed or not target.columns_from_query) else ""
        if condition := property_piece(activity, "condition"):
            yield Subject(condition)
        if rows and (slice := property_piece(activity, "slice")):
            yield Subject(slice, rows)
        for loading in loadings_of(activity):
            for source in loading.datasets_read:
                host, _, code = catalog.dataset_name(source).rpartition(".")
                table = quoted(self.schemas.get(host, host), code) if host else quoted(code)
                yield from (Subject(piece, table) for piece in loading.pieces)
        for operation in operations_of(activity, catalog.templates):
            if operation.may_create_tables and operation.body:
                # Later code may read its temporary tables.
                return
            for piece in operation.pieces:
                if piece.form == "query" and piece.dialect == "postgres":
                    yield Subject(piece, fills=target if operation.appends_query else None)
                elif piece.form == "expression" and rows:
                    yield Subject(piece, rows)
        if rows and (row_filter := property_piece(activity, "reporting_filter")):
            yield Subject(row_filter, rows)

    def warnings(
        self, names: Names, owner: Place, subjects: Iterable[Subject], parameters: Parameters, warned: Collection[Place]
    ) -> Iterator[DefinitionWarning]:
        """Yield the problems of the pieces that have no warning yet."""
        for subject in subjects:
            if (place := owner.at(*subject.piece.path)) not in warned:
                for one in self.problems(names, subject, parameters):
                    yield DefinitionWarning(place, subject.piece.place, one.message, one.line, one.column)

    def problems(self, names: Names, subject: Subject, parameters: Parameters) -> list[CodeProblem]:
        piece, target = subject.piece, subject.fills
        used = {name: parameters.get(name) for name in piece.names(parameters)}
        values = {
            name: static_value(names, name, one) for name, one in used.items() if one and one.type != "non_variable"
        }
        for name in (name for name, one in used.items() if one and one.type == "workspace_name"):
            values[name] = Value(self.schemas.get(name, name), values[name].insert_as)
        unknown = [name for name, value in values.items() if value.text is None]
        if not piece.text.strip() or any(values[name].insert_as in ("name", "sql") for name in unknown):
            return []
        samples = {name: str(SAMPLE_START + number) for number, name in enumerate(unknown)}
        samples |= {name: SAMPLE_DAY for name in unknown if gives_a_day(names, parameters[name])}
        with suppress(Refusal):
            for _ in range(len(unknown) + 1):
                filled = sql.fill(piece.text, values | {n: Value(s, values[n].insert_as) for n, s in samples.items()})
                if not isinstance(answer := self.describe(subject.query(filled)), QueryError):
                    return list(unknown_targets(piece, answer, target, samples)) if answer and target else []
                if not (misfits := [name for name, sample in samples.items() if sample in answer.cause]):
                    is_certain = sqlstate_of(answer).startswith(ANY_VALUES if unknown else WRITTEN_ERRORS)
                    return subject.located(answer, filled) if is_certain and not subject.lacks_columns(names) else []
                if not sqlstate_of(answer).startswith("22"):
                    break
                # A number does not fit there, so try a date.
                samples[misfits[0]] = SAMPLE_DAY
        return []

    def describe(self, query: str) -> list[str] | QueryError:
        if self.is_available and query not in self.answers:
            try:
                self.answers[query] = describe_query(self.owner, self.site, query, self.lock_seconds).names
            except QueryError as error:
                self.answers[query] = error
                self.is_available = bool(self.dry_run) or sqlstate_of(error) != psycopg.errors.LockNotAvailable.sqlstate
            except psycopg.OperationalError:
                self.is_available = False
        return self.answers.get(query, [])


def checked(names: Names, activity: ActivitySpec, known: Sequence[DefinitionWarning]) -> list[DefinitionWarning]:
    """Return the known warnings of one activity, and PostgreSQL's."""
    with QueryCheck(names.catalog.workspace) as check:
        return [*known, *check.of_activity(names, activity, {each.place for each in known})]


def with_loops_checked(names: Names, known: Sequence[DefinitionWarning]) -> list[DefinitionWarning]:
    with QueryCheck(names.catalog.workspace) as check:
        return [*known, *check.of_loops(names, {each.place for each in known})]


def check_dtps(
    workspace: Workspace, codes: Iterable[str], known: Sequence[DefinitionWarning], dry_run: Connection | None = None
) -> list[DefinitionWarning]:
    """Return PostgreSQL's warnings for the stored loops and activities of these DTPs."""
    catalog, found, places = Catalog(workspace), list[DefinitionWarning](), {each.place for each in known}
    with QueryCheck(workspace, dry_run, has_followed=True) as check:
        for names in (Names(catalog, dtp) for code in codes if (dtp := catalog.stored(code))):
            found += check.of_loops(names, places)
            for activity in names.dtp.activities.values():
                found += check.of_activity(names, activity, places)
    return found


def sqlstate_of(error: QueryError) -> str:
    return getattr(error.__cause__, "sqlstate", None) or ""


def unknown_targets(piece: Piece, names: list[str], target: Dataset, samples: dict[str, str]) -> Iterator[CodeProblem]:
    columns = [*target.columns, *([TYPOLOGY_COLUMN] if target.typologies else [])]
    for number, name in enumerate(names if not target.columns_from_query else (), 1):
        if name == "?column?":
            yield CodeProblem(f"Column {number} has no name. Name it with AS, after a column of {target}.")
        elif not find_column(name, columns) and not any(sample in name for sample in samples.values()):
            word = rf"(?<!\w)({re.escape(name)})(?!\w)"
            found = re.search(rf'\bas\s+"?{word}', piece.text, re.I) or re.search(word, piece.text, re.I)
            message = f"The target {target} has no column {name}.{suggestion(name, columns)}"
            yield CodeProblem(message, *line_and_column(piece.text, found.start(1))) if found else CodeProblem(message)
