"""What each kind of operation does inside its activity's transaction."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tasks.definition.code import Piece
from tasks.definition.spec import OperationSpec
from tasks.execution.attempt import Attempt
from tasks.execution.script_host import perform_script
from tasks.execution.set_variables import set_variables
from tasks.execution.statements import DISCARDING_ROWS, Code, Part, Sql, enclosed
from tasks.execution.target import Target
from variables.placeholders import Value
from variables.sql import refuse_transaction_control, split_statements
from workspaces.errors import Refusal
from workspaces.resources import EVERY
from workspaces.warehouse.names import quoted

SAMPLE_ROWS = 5
QUERIES = ("select", "with", "values", "table")
CHANGES = ("insert", "update", "delete", "merge")


def perform(
    attempt: Attempt,
    target: Target | None,
    operation: OperationSpec,
    pieces: Sequence[Piece],
    values: Mapping[str, Value],
) -> None:
    if pieces[0].language != "sql":
        perform_script(attempt, target, pieces[0], values)
        return
    # The statements of many passes run as one batch, so each must know its own.
    codes = [replace(attempt.fill(piece, values), pass_suffix=attempt.pass_suffix) for piece in pieces]
    if operation.sql is not None:
        run_statements(attempt, codes[0])
    elif operation.check:
        check(attempt, codes[0], operation.check.message)
    elif operation.set_variables:
        set_variables(attempt, codes[0], operation.set_variables)
    elif target is None:
        raise Refusal(f"The activity has no target dataset for {pieces[0].place}.")
    elif operation.update:
        expressions = dict(zip(operation.update.set, codes, strict=False))
        condition = codes[-1] if len(codes) > len(expressions) else None
        attempt.transaction.add(target.updating(codes[0].place.partition(",")[0], expressions, condition))
    elif operation.delete is not None:
        attempt.transaction.add(target.deleting(codes[0].place, codes[0]))
    else:
        place = codes[0].place
        names = attempt.node.columns.get(place) or column_names(attempt, place, codes)
        sources = tables_read(attempt) if place in attempt.node.costly else ()
        attempt.transaction.add(target.appending(place, codes, names, operation.merge is not None, sources))


def tables_read(attempt: Attempt) -> list[str]:
    return [quoted(read.space, read.name) for read in attempt.node.reads if not read.is_variable and read.name != EVERY]


def column_names(attempt: Attempt, place: str, query: Sequence[Part]) -> list[str]:
    """Asks PostgreSQL, without running the query."""
    head = "select json_agg(tierflow_keys.name) from (select q.* from (select) as one left join ("
    tail = "\n) as q on false) as nulls, json_object_keys(to_json(nulls.*)) as tierflow_keys(name)"
    return list(json.loads(attempt.transaction.value(Sql(place, [head, *query, tail]), needs_rows=False) or "[]"))


def run_statements(attempt: Attempt, script: Code) -> None:
    attempt.transaction.has_temporary_objects = True
    for statement in split_statements(script.text):
        code = replace(script, text=statement.text, offset=statement.offset)
        try:
            refuse_transaction_control(statement)
        except Refusal as refusal:
            raise Refusal(f"{refusal} ({code.where(0)})") from None
        prefix = DISCARDING_ROWS if statement.first_word in QUERIES else ""
        attempt.transaction.add(Sql(script.place, [prefix, code], tally=statement.first_word in CHANGES))


def check(attempt: Attempt, query: Code, message: str) -> None:
    head = "select string_agg(left(to_json(sample.*)::text, 500), E'\\n') from (select * from "
    found = attempt.transaction.value(
        Sql(query.place, [head, *enclosed(query), f" as q limit {SAMPLE_ROWS}) as sample"])
    )
    if found is not None:
        raise Refusal(
            f"{message or 'The check found rows'} ({query.place}{query.pass_suffix}). Among the rows:\n{found}"
        )
