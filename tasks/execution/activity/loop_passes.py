"""Evaluating a loop's SQL, for activity loops and operation loops alike."""

import re
from collections.abc import Iterator
from itertools import count, takewhile

from tasks.execution.activity.attempt import Attempt
from tasks.execution.scope.frames import pass_variables
from tasks.planning.resource_usage import LOOP_INDEX, loop_piece
from tasks.schema.spec import MAX_PASSES, LoopSpec
from tasks.transaction.statements import FilledCode, Statement, enclosed
from variables.dtp_parameters import check_storable
from variables.placeholders import NAME
from variables.scope import Layer, resolve_references, values_for_code
from workspaces.errors import Refusal

WHOLE_NUMBER = re.compile(r"([0-9]{1,19})(?:\.0*)?")
FETCH_SIZE = 5000
MAX_LOOP_CHARACTERS = 100_000_000


def loop_code(attempt: Attempt, loop: LoopSpec, number: int = 1) -> FilledCode:
    piece = loop_piece(loop)
    own = pass_variables(loop.code, number, {}) if loop.kind == "while" else {}
    variables = resolve_references(piece.names(()), Layer(attempt.scope, own), piece.place)
    attempt.use(variables)
    return attempt.fill(piece, values_for_code(variables, {}))


def wants_pass(attempt: Attempt, loop: LoopSpec, number: int) -> bool:
    """Return whether a while loop should run this pass. Raise if that would exceed its limit."""
    if not attempt.holds(loop_code(attempt, loop, number)):
        return False
    if number > loop.max_passes:
        raise Refusal(
            f"The loop {loop.code} needs more than its {loop.max_passes:,} passes. "
            "Correct its condition, or raise max_passes."
        )
    return True


def count_passes(attempt: Attempt, loop: LoopSpec) -> int:
    """Return the number of passes of a count loop."""
    code = loop_code(attempt, loop)
    found = code.text.strip()
    if not WHOLE_NUMBER.fullmatch(found):
        found = attempt.transaction.value(Statement(code.place, ["select ", *enclosed(code)])) or "NULL"
    if not (whole := WHOLE_NUMBER.fullmatch(found)) or int(whole[1]) > MAX_PASSES:
        raise Refusal(
            f"The count of the loop {loop.code} is {found}. It must be a whole number from 0 to {MAX_PASSES:,}."
        )
    return int(whole[1])


def loop_rows(attempt: Attempt, loop: LoopSpec) -> list[dict[str, str]]:
    """Return the rows of a for_each loop. NULL becomes an empty text."""
    code = loop_code(attempt, loop)
    rows = attempt.transaction.open(Statement(code.place, ["select * from ", *enclosed(code), " as q"]))
    names = [name for name, _ in rows.columns]
    for name in names:
        if not NAME.fullmatch(name) or name == LOOP_INDEX or names.count(name) > 1:
            raise Refusal(f"The column {name} of the loop {loop.code} cannot become a variable. Rename it with AS.")
    found: list[dict[str, str]] = []
    size = 0
    while fetched := rows.fetch(FETCH_SIZE):
        for row in fetched:
            found.append({name: text or "" for name, text in zip(names, row, strict=True)})
            for name, text in found[-1].items():
                check_storable(name, text)
                size += len(text)
        if len(found) > MAX_PASSES or size > MAX_LOOP_CHARACTERS:
            raise Refusal(
                f"The loop {loop.code} has more than {MAX_PASSES:,} rows or 100 MB. Work on sets in SQL instead."
            )
    rows.close()
    return found


def operation_passes(attempt: Attempt, loop: LoopSpec) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each pass's number and row. A while condition is evaluated only after the previous pass has run."""
    if loop.kind == "for_each":
        yield from enumerate(loop_rows(attempt, loop), 1)
    elif loop.kind == "count":
        yield from ((number, {}) for number in range(1, count_passes(attempt, loop) + 1))
    else:
        yield from ((number, {}) for number in takewhile(lambda number: wants_pass(attempt, loop, number), count(1)))
