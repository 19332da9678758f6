"""Statements that combine generated SQL with an author's SQL, and errors that point into the author's text."""

import re
from dataclasses import dataclass
from typing import Any

import psycopg

from variables.sql import Filled
from workspaces.sources.base import Argument
from workspaces.warehouse.limits import advice_on_limit

ADVICE = {
    "23502": "A key cannot be NULL.",
    "23514": "The activity writes only rows of its own typology.",
    "25006": "This SQL may only read.",
    "53100": "The database's disk is full. Nothing was changed: free some space and resume the run.",
}
INVISIBLE = re.compile(r"[\u00a0\u200b\u202f\ufeff]")
DISCARDING_ROWS = "explain (analyze, timing off, costs off) "
"""A prefix that runs a query to its end without keeping its rows."""
CAST_TO_TARGET = re.compile(r'\bq\."([^"]*)"$')


@dataclass(frozen=True, slots=True)
class FilledCode:
    """A section of an author's text with its values filled in."""

    place: str
    filled: Filled
    text: str
    offset: int = 0
    pass_suffix: str = ""
    arguments: tuple[Argument, ...] = ()
    """For a query on another database, the values in `text` that its driver binds."""

    def where(self, offset: int) -> str:
        line, column = self.filled.place(self.offset + max(0, min(offset, len(self.text))))
        return f"{self.place}{self.pass_suffix}, line {line}, column {column}"


Fragment = str | FilledCode


@dataclass(slots=True)
class Statement:
    place: str
    parts: list[Fragment]
    tally: bool = False
    """Whether the statement's row count is recorded under its place."""
    counts_itself: bool = False
    staged: "Staging | None" = None

    @property
    def text(self) -> str:
        return "".join([part if isinstance(part, str) else part.text for part in self.parts])

    def where(self, offset: int | None) -> str:
        """Describe the position in the author's text nearest to an offset, or its start if there is no offset."""
        start, nearest = 0, None
        for part in self.parts:
            if isinstance(part, FilledCode) and (nearest is None or (offset is not None and start <= offset)):
                nearest = part, start
            start += len(part if isinstance(part, str) else part.text)
        if nearest is None:
            return self.place
        code, start = nearest
        if offset is None and not code.place.startswith(self.place):
            return self.place
        return code.where(len(code.text) - len(code.text.lstrip()) if offset is None else offset - start)


@dataclass(frozen=True, slots=True)
class Staging:
    """An insert through a temporary table, which lets a large query use a parallel plan."""

    sources: list[str]
    query: Statement
    insert: Statement


def enclosed(code: FilledCode) -> list[Fragment]:
    # The line break ends a comment on the author's last line.
    return ["(", code, "\n)"]


def offset_of(error: psycopg.Error, text: str) -> int | None:
    """Return the offset in a statement at which PostgreSQL reports the error, also inside a DO block."""
    failed = re.sub(r"^.*?/\*(counts )?tf\d+\*/", "", error.diag.internal_query or "", count=1, flags=re.DOTALL)
    if failed and error.diag.internal_position and failed in text:
        return (
            text.find(failed)
            + int(error.diag.internal_position)
            - 1
            - len(error.diag.internal_query or "")
            + len(failed)
        )
    line = re.search(r"inline_code_block line (\d+)", error.diag.context or "")
    if line and (body := re.search(r"\$\w*\$", text)):
        lines = text[body.end() :].split("\n")[: int(line[1])]
        return body.end() + len("\n".join(lines)) - len(lines[-1].lstrip())
    return None


def explain(error: psycopg.Error, sql: Statement | None, advice: str = "") -> str:
    diagnosis: Any = error.diag
    cause = diagnosis.message_primary or str(error)
    if cause.startswith("ON CONFLICT DO UPDATE"):
        return f"The query returns the same key more than once ({sql.where(None) if sql else 'merge'})."
    offset = offset_of(error, sql.text) if sql else None
    if sql and error.sqlstate == "42846" and (cast := CAST_TO_TARGET.search(sql.text[: offset or 0])):
        cause += f" for the column {cast[1]}"
    where = f" ({sql.where(offset)})" if sql else ""
    if error.sqlstate in ("42601", "42703", "42P01") and (unseen := INVISIBLE.search(cause)):
        advice = (
            f"The text contains the invisible character U+{ord(unseen[0]):04X}, perhaps from pasting. Type it again."
        )
    advice = advice_on_limit(error) or advice
    more = [diagnosis.message_detail, advice.strip() or ADVICE.get(error.sqlstate or "") or diagnosis.message_hint]
    return "\n".join([cause + where, *filter(None, more)])
