"""Static checks of one piece of code: the tables that it reads, and its likely errors."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from tasks.definition.assignments import assignments_in
from tasks.documents.pieces import Piece
from tasks.engines.dialects import DIALECTS
from tasks.planning.analysis import analyse
from tasks.planning.stored_analysis import MAX_PARSED_LENGTH, OPENING, as_statement
from tasks.schema.spec import KeptAnalysis
from variables import python, shell, sql, texts
from variables.placeholders import Value, line_and_column
from variables.sql.binding import readings
from workspaces.errors import Refusal, suggestion
from workspaces.warehouse.describing import has_valid_syntax

Table = tuple[str | None, str]


@dataclass(frozen=True, slots=True)
class CodeProblem:
    message: str
    line: int | None = None
    column: int | None = None

    @classmethod
    def of(cls, refusal: Refusal) -> "CodeProblem":
        found = re.search(r"line (\d+)(?:, column (\d+))?", str(refusal))
        return cls(str(refusal), int(found[1]), int(found[2] or 1)) if found else cls(str(refusal))


def inspect(
    piece: Piece, values: Mapping[str, Value], kept: KeptAnalysis | None = None
) -> tuple[frozenset[Table], list[CodeProblem]]:
    """Return the tables that a piece reads, and its problems.

    With a stored analysis, `kept`, the text is known to be valid and only the values are checked.
    """
    try:
        if piece.language == "text":
            texts.fill(piece.text, values, piece.form)
            return frozenset(), []
        if piece.form == "external":
            return frozenset(), inspect_external(piece, values)
        if kept and piece.form != "script":
            if any(value.text is not None or value.secret for value in values.values()):
                DIALECTS[piece.dialect].fill(piece.text, values)
            return frozenset((schema, name) for schema, name in kept[0]), []
        if piece.language == "sql":
            return inspect_sql(piece, values)
        sample_values = {name: Value("1") if value.text is None else value for name, value in values.items()}
        (python.fill if piece.language == "python" else shell.fill)(piece.text, sample_values)
    except Refusal as refusal:
        return frozenset(), [CodeProblem.of(refusal)]
    return frozenset(), []


def inspect_sql(piece: Piece, values: Mapping[str, Value]) -> tuple[frozenset[Table], list[CodeProblem]]:
    filled = DIALECTS[piece.dialect].fill(piece.text, values)
    if piece.form == "script":
        text, problems = filled.text, list(transaction_control(filled))
    else:
        # Check the author's text first, so that an error has the author's line and column.
        sql.fragment(piece.plain_text)
        text, problems = sql.fragment(filled.text), []
    if len(text) > MAX_PARSED_LENGTH:
        return frozenset(), problems
    opening = OPENING if piece.form == "expression" else ""
    analysis = analyse(as_statement(piece, text), piece.dialect)
    if analysis.problem and piece.dialect == "postgres" and has_valid_syntax(as_statement(piece, text)):
        return analysis.tables, problems
    if analysis.problem and not problems:
        problems.append(relocated(analysis.problem, filled, opening.count("\n")))
    return analysis.tables, problems


def inspect_external(piece: Piece, values: Mapping[str, Value]) -> list[CodeProblem]:
    """Report a problem only if the query is wrong for every database."""
    problems = []
    for syntax, bound in readings(piece.text, values):
        if len(bound.text) > MAX_PARSED_LENGTH or not (problem := analyse(bound.text, syntax.dialect).problem):
            return []
        problems.append(relocated(problem, bound.filled, 0))
    return problems[:1]


def transaction_control(filled: sql.Filled) -> Iterator[CodeProblem]:
    for statement in sql.split_statements(filled.text):
        try:
            sql.refuse_transaction_control(statement)
        except Refusal as refusal:
            line, column = filled.place(statement.offset)
            yield CodeProblem(f"{refusal} (line {line}, column {column})", line, column)


def relocated(problem: str, filled: sql.Filled, added_lines: int) -> CodeProblem:
    """Return the parser's error, with its position mapped from the filled text to the author's text."""
    if not (found := re.search(r"line (\d+), column (\d+)(?=\)\.$)", problem)):
        return CodeProblem(problem)
    lines_before = filled.text.split("\n")[: max(0, int(found[1]) - added_lines - 1)]
    line, column = filled.place(sum(len(line) + 1 for line in lines_before) + int(found[2]) - 1)
    return CodeProblem(f"{problem[: found.start()]}line {line}, column {column}{problem[found.end() :]}", line, column)


def undeclared_outputs(piece: Piece, outputs: Collection[str]) -> Iterator[CodeProblem]:
    for assignment in assignments_in(piece):
        if (name := assignment.name) and name not in outputs:
            advice = suggestion(name, outputs) or " Declare it as an output."
            message = f"setv names {name}, which is not an output of this activity and will be ignored.{advice}"
            yield CodeProblem(message, *line_and_column(piece.text, assignment.offset))
            return
