"""Splits SQL into statements, and checks that a query or expression is safe to wrap in parentheses."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from variables.placeholders import position
from variables.sql.lexer import tokenize
from workspaces.errors import Refusal

_TRANSACTION_WORDS = frozenset({"begin", "commit", "rollback", "savepoint", "release", "start", "end", "abort"})
_TRANSACTION_PHRASES = (
    "prepare transaction ",
    "set transaction ",
    "set local transaction ",
    "set session transaction ",
    "set session characteristics ",
)


@dataclass(frozen=True)
class Statement:
    """One statement. `text` begins at `offset` in the script, and has no closing semicolon."""

    offset: int
    text: str
    first_word: str


def split_statements(sql: str) -> list[Statement]:
    """Return the statements of a script, without the empty ones."""
    _refuse_nul(sql)
    statements = []
    start = 0
    for end in (*_semicolons(sql), len(sql)):
        first = next(tokenize(sql, start), None)
        if first and first.start < end:
            text = sql[first.start : end].rstrip(" \t\r\n")
            word = next((token.key for token in tokenize(text) if token.key != "("), "")
            if word == "create" and end < len(sql) and _in_atomic_body(text):
                continue
            statements.append(Statement(first.start, text, word))
        start = end + 1
    return statements


def refuse_transaction_control(statement: Statement) -> None:
    """Raise if the statement controls the transaction, because an activity must be exactly one transaction."""
    word = statement.first_word
    if word in _TRANSACTION_WORDS or (
        word in ("set", "prepare") and _opening_words(statement.text).startswith(_TRANSACTION_PHRASES)
    ):
        raise Refusal(
            f"This {word.upper()} statement controls the transaction, which is not allowed: "
            "an activity is one transaction, and commits when it ends. Remove the statement."
        )


def fragment(sql: str) -> str:
    """Return one query or expression without its closing semicolons.

    Raise if it could escape from the parentheses in `(` + sql + `\\n)`.
    """
    _refuse_nul(sql)
    opened = []
    end = len(sql)
    for token in tokenize(sql, structure_only=True):
        if token.kind == "unclosed":
            what = "comment" if sql[token.start] == "/" else "quote"
            raise Refusal(f"The {what} at {position(sql, token.start)} is never closed.")
        if token.key == "(":
            opened.append(token.start)
        elif token.key == ")":
            if not opened:
                raise Refusal(f"The parenthesis at {position(sql, token.start)} closes nothing.")
            opened.pop()
        elif token.key == ";":
            end = token.start
            break
    if opened:
        raise Refusal(f"The parenthesis at {position(sql, opened[-1])} is never closed.")
    if second := next((token for token in tokenize(sql, end) if token.key != ";"), None):
        raise Refusal(f"Only one statement is allowed here, but a second begins at {position(sql, second.start)}.")
    if next(tokenize(sql[:end]), None) is None:
        raise Refusal("The SQL is empty. Write a query or an expression.")
    return sql[:end]


def _refuse_nul(sql: str) -> None:
    # libpq would silently drop all that follows, such as a WHERE clause.
    if "\0" in sql:
        where = position(sql, sql.index("\0"))
        raise Refusal(f"The SQL contains a NUL character at {where}. Remove it.")


def _semicolons(sql: str) -> Iterator[int]:
    if ";" not in sql:
        return
    depth = 0
    for token in tokenize(sql, structure_only=True):
        depth += (token.key == "(") - (token.key == ")")
        if token.key == ";" and depth <= 0:
            depth = 0
            yield token.start


def _opening_words(text: str) -> str:
    return "".join(f"{token.key} " for token in islice(tokenize(text), 4))


def _in_atomic_body(text: str) -> bool:
    """Return whether a CREATE FUNCTION has reached BEGIN ATOMIC, but not yet its END."""
    if not _opening_words(text).replace("or replace ", "").startswith(("create function ", "create procedure ")):
        return False
    depth, inside = 0, False
    for previous, key in pairwise(token.key for token in tokenize(text)):
        depth += (key == "(") - (key == ")")
        if depth == 0 and key == "end" and previous in (";", "atomic"):
            return False
        inside = inside or (depth == 0 and (previous, key) == ("begin", "atomic"))
    return inside
