"""Letting PostgreSQL check an activity's queries. It parses them as the workspace's reader, and runs none."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property

import psycopg

from tasks.definition.catalog import Catalog
from tasks.definition.inspection import CodeProblem
from tasks.definition.scope import Names
from tasks.definition.values import static_value
from tasks.documents.errors import DefinitionWarning, Place
from tasks.documents.pieces import Piece
from tasks.schema.code import operations_of
from tasks.schema.spec import ActivitySpec
from variables import sql
from variables.placeholders import Value, line_and_column
from workspaces.datasets.matching import find_column
from workspaces.datasets.sharing import readable_schemas
from workspaces.errors import Refusal, suggestion
from workspaces.models import Dataset, Workspace
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.describing import describe_query
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site
from workspaces.warehouse.queries import QueryError

LOCK_SECONDS = 0.1
DRY_LOCK_SECONDS = 0.005
"""Only another workspace's dataset can be locked in a dry run, so it goes on with the next query."""
SAMPLE_START = 19731
ANY_VALUES = ("42703", "42702", "42803", "42P01")
"""Errors that no value can cause: an unknown, ambiguous or ungrouped column, and an unknown table or alias."""
WRITTEN_ERRORS = ("42", "22", "0A")


class QueryCheck(ExitStack):
    """Checks any number of activities on one connection. If PostgreSQL cannot answer at once, it finds nothing."""

    def __init__(self, workspace: Workspace, dry_run: Connection | None = None) -> None:
        """`dry_run` is the connection that has a dry run's stand-ins."""
        super().__init__()
        self.site = Site.of(workspace, workspace.editing_environment, is_dry=bool(dry_run))
        self.workspace, self.dry_run = workspace, dry_run
        self.lock_seconds = DRY_LOCK_SECONDS if dry_run else LOCK_SECONDS
        self.answers: dict[str, list[str] | QueryError] = {}
        self.is_available = True

    @cached_property
    def owner(self) -> Connection:
        return self.dry_run or self.enter_context(connect_as_owner(self.site.timezone))

    @cached_property
    def schemas(self) -> dict[str, str]:
        return readable_schemas(self.workspace, self.workspace.editing_environment)

    def warnings(self, names: Names, activity: ActivitySpec, warned: Collection[Place]) -> Iterator[DefinitionWarning]:
        """Yield the problems of the queries that have no warning yet."""
        catalog, place = names.catalog, Place(names.dtp.head.code, activity.code)
        for operation in operations_of(activity, catalog.templates):
            if operation.may_create_tables and operation.body:
                # Later queries may read its temporary tables.
                return
            target = catalog.datasets.get(activity.target or "") if operation.appends_query else None
            for piece in operation.pieces:
                if piece.form == "query" and piece.dialect == "postgres" and place.at(*piece.path) not in warned:
                    for one in self.problems(names, activity, piece, target):
                        yield DefinitionWarning(place.at(*piece.path), piece.place, one.message, one.line, one.column)

    def problems(self, names: Names, activity: ActivitySpec, piece: Piece, target: Dataset | None) -> list[CodeProblem]:
        used = {name: activity.parameters.get(name) for name in piece.names(activity.parameters)}
        values = {
            name: static_value(names, name, one) for name, one in used.items() if one and one.type != "non_variable"
        }
        for name in (name for name, one in used.items() if one and one.type == "workspace_name"):
            values[name] = Value(self.schemas.get(name, name), values[name].insert_as)
        unknown = [name for name, value in values.items() if value.text is None]
        if not piece.text.strip() or any(values[name].insert_as in ("name", "sql") for name in unknown):
            return []
        samples = {name: str(SAMPLE_START + number) for number, name in enumerate(unknown)}
        with suppress(Refusal):
            for _ in range(len(unknown) + 1):
                filled = sql.fill(piece.text, values | {n: Value(s, values[n].insert_as) for n, s in samples.items()})
                if not isinstance(answer := self.describe(sql.fragment(filled.text)), QueryError):
                    return list(unknown_targets(piece, answer, target, samples)) if answer and target else []
                if not (quoted := [name for name, sample in samples.items() if sample in answer.cause]):
                    is_certain = sqlstate_of(answer).startswith(ANY_VALUES if unknown else WRITTEN_ERRORS)
                    return [located(answer, filled)] if is_certain and not self.waits_for_columns(names, piece) else []
                if not sqlstate_of(answer).startswith("22"):
                    break
                # A number does not fit there, so try a date.
                samples[quoted[0]] = "2000-01-01"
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

    @staticmethod
    def waits_for_columns(names: Names, piece: Piece) -> bool:
        """Return whether the query may name a dataset that has no columns yet."""
        return any(not each.columns and code in piece.text.lower() for code, each in names.catalog.datasets.items())


def checked(names: Names, activity: ActivitySpec, known: Sequence[DefinitionWarning]) -> list[DefinitionWarning]:
    """Return the known warnings of one activity, and PostgreSQL's."""
    with QueryCheck(names.catalog.workspace) as check:
        return [*known, *check.warnings(names, activity, {each.place for each in known})]


def check_dtps(
    workspace: Workspace, codes: Iterable[str], known: Sequence[DefinitionWarning], dry_run: Connection | None = None
) -> list[DefinitionWarning]:
    """Return PostgreSQL's warnings for the stored activities of these DTPs."""
    catalog, found, places = Catalog(workspace), list[DefinitionWarning](), {each.place for each in known}
    with QueryCheck(workspace, dry_run) as check:
        for names in (Names(catalog, dtp) for code in codes if (dtp := catalog.stored(code))):
            for activity in names.dtp.activities.values():
                found += check.warnings(names, activity, places)
    return found


def sqlstate_of(error: QueryError) -> str:
    return getattr(error.__cause__, "sqlstate", None) or ""


def located(error: QueryError, filled: sql.Filled) -> CodeProblem:
    cause = error.cause[:1].upper() + error.cause[1:]
    return (
        CodeProblem(cause, *filled.place(min(error.position - 1, len(filled.text))))
        if error.position
        else CodeProblem(cause)
    )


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
