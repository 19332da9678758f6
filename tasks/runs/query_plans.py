"""The plans that the engines make today for the SQL of a step, as that ran."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import psycopg

from tasks.engines.dialects import DIALECTS
from tasks.engines.names import BUILT_IN, POSTGRESQL, dialect_of
from tasks.engines.services import service_for
from tasks.models import Step
from tasks.operations.sql import QUERY_WORDS, WRITE_WORDS
from tasks.planning.analysis import analyse
from tasks.planning.ranges import ranges_of
from tasks.runs.context import RunContext
from tasks.schema.code import loadings_of, operations_of, pieces
from tasks.schema.spec import ActivitySpec
from variables import sql
from workspaces.errors import Refusal
from workspaces.warehouse.connections import Connection, connect, connect_as_owner
from workspaces.warehouse.names import Login, partition_name, quoted
from workspaces.warehouse.queries import guarded
from workspaces.warehouse.query_plans import QueryPlan, plan_of

MAX_STATEMENTS = 20


@dataclass
class PlannedStatement:
    place: str
    text: str
    only_reads: bool = True
    engine: str = POSTGRESQL
    can_be_measured: bool = False
    plan: QueryPlan | None = None
    problem: str = ""

    @property
    def engine_label(self) -> str:
        return DIALECTS[dialect_of(self.engine)].label


def plans_of(context: RunContext, step: Step, measured: int | None, may_use_cluster: bool) -> list[PlannedStatement]:
    """Plan the step's statements. The one at the position `measured` is also run, if it can be measured."""
    statements = list(islice(_statements(context, step, step.dtp), MAX_STATEMENTS))
    for each in statements:
        each.can_be_measured = each.only_reads and (each.engine in BUILT_IN or may_use_cluster)
    on_postgresql = [(place, each) for place, each in enumerate(statements) if each.engine == POSTGRESQL]
    if outside := [(place, each) for place, each in enumerate(statements) if each.engine != POSTGRESQL]:
        _plan_outside(context, outside, measured)
    # PostgreSQL plans a write only for a login that may make it. The transaction is read-only for both logins.
    for login, only_reads in ((Login.READER, True), (Login.RUNNER, False)):
        if chosen := [(place, each) for place, each in on_postgresql if each.only_reads == only_reads]:
            with connect_as_owner() as owner, guarded(connect(context.site, login)) as connection:
                for place, statement in chosen:
                    _plan(connection, owner, statement, is_run=only_reads and place == measured)
    return statements


def _plan(connection: Connection, owner: Connection, statement: PlannedStatement, is_run: bool) -> None:
    try:
        with connection.transaction(force_rollback=True):
            statement.plan = plan_of(connection, owner, statement.text, is_run)
    except psycopg.errors.LockNotAvailable:
        statement.problem = "A run is rewriting one of its datasets. Try again when that has ended."
    except RecursionError:
        statement.problem = "Its plan is nested too deeply to be shown."
    except psycopg.Error as error:
        if connection.closed:
            raise
        statement.problem = f"It cannot be {'run' if is_run else 'planned'} by itself: {error.diag.message_primary}."


def _plan_outside(context: RunContext, chosen: list[tuple[int, PlannedStatement]], measured: int | None) -> None:
    # Arrow takes long to import.
    from tasks.engines.outside import QueryFailed
    from tasks.engines.reading import reader_session

    with reader_session(context.site, context.datasets) as session:
        for place, statement in chosen:
            if not statement.can_be_measured:
                # Even a plan sends the query's datasets there.
                statement.problem = "A plan on a cluster is shown only to those who may start runs."
                continue
            service, is_run = service_for(statement.engine, stays_warm=False), place == measured
            tables = analyse(statement.text, dialect_of(statement.engine)).tables
            try:
                statement.plan = service.plan(session, statement.text, tables, is_run)
            except QueryFailed as failure:
                statement.problem = f"It cannot be {'run' if is_run else 'planned'} by itself: {failure.cause}."


def _statements(context: RunContext, step: Step, dtp: str) -> Iterator[PlannedStatement]:
    definition = context.definition(dtp)
    if not (activity := definition.activities.get(step.code)):
        return
    # Of a loop's passes, the first stands for all.
    ran = {place.removesuffix(", pass 1"): text for place, text in (step.record or {}).get("code", {}).items()}
    filtered = _filtered_tables(context, activity, dtp)
    for piece in pieces(activity, definition.frozen.templates):
        if (text := ran.get(piece.place)) is None or piece.dialect not in DIALECTS:
            continue
        try:
            if piece.form == "script":
                yield from _script(piece.place, text)
            elif piece.dialect != "postgres":
                yield PlannedStatement(piece.place, sql.fragment(text), engine=activity.engine)
            elif piece.form == "query":
                yield PlannedStatement(piece.place, f"select * from ({sql.fragment(text)}\n) as q")
            elif piece.place in filtered:
                condition = sql.fragment(text)
                implied = "" if piece.path[0] == "loadings" else _implied(context, activity.target or "", condition)
                yield PlannedStatement(
                    piece.place, f"select from {filtered[piece.place]} where ({condition}\n){implied}"
                )
        except Refusal:
            continue  # The step has failed with the same error.


def _implied(context: RunContext, target: str, condition: str) -> str:
    """Return the tests that an activity adds to a condition on a large target, so that an index serves it."""
    dataset = context.run.workspace.datasets.filter(environment=context.run.environment, code=target).first()
    ranges = ranges_of(condition, target, dataset.columns) if dataset else []
    return "".join(f" and {each.sql}" for each in ranges if each.is_derived)


def _script(place: str, text: str) -> Iterator[PlannedStatement]:
    for number, statement in enumerate(sql.split_statements(text), 1):
        if statement.first_word in (*QUERY_WORDS, *WRITE_WORDS) or statement.first_word == "create":
            only_reads = statement.first_word in QUERY_WORDS and statement.first_word != "with"
            yield PlannedStatement(f"{place}, statement {number}", statement.text, only_reads)


def _filtered_tables(context: RunContext, activity: ActivitySpec, dtp: str) -> dict[str, str]:
    """Return, by place, the table whose rows each condition selects."""
    tables = {
        loading.filter.place: quoted(*context.table(name))
        for loading in loadings_of(activity)
        for name in loading.datasets_read
        if loading.filter
    }
    if activity.target:
        part, alias = partition_name(activity.target, activity.typology), quoted(activity.target)
        target = quoted(*context.table(activity.target)) if context.run.is_debug else quoted(context.site.schema, part)
        places = [
            operation.pieces[-1].place
            for operation in operations_of(activity, context.definition(dtp).frozen.templates)
            if operation.key == "delete" or (operation.key == "update" and operation.pieces[-1].path[-1] == "where")
        ]
        tables |= dict.fromkeys(["slice", *places], f"{target} as {alias}")
        tables["reporting layer filter"] = f"{quoted(context.site.reporting_schema, part)} as {alias}"
    return tables
