"""Why a test has not passed. Findings are stored as JSON, and pages, the API and commands show them."""

from collections.abc import Iterator, Sequence
from typing import Any, NotRequired, TypedDict

from tasks.models import DtpTestResult
from tasks.schema.dtp_tests import Row

Cells = list[str | None]
WIDEST_CELL = 40


class Pair(TypedDict):
    """An expected row beside an actual one. Either may be missing."""

    expected: Cells | None
    actual: Cells | None
    different: list[int]
    """The positions of the cells that differ, if there are two rows."""


class Difference(TypedDict):
    columns: list[str]
    pairs: list[Pair]
    """The first rows that differ."""
    equal: int
    missing: int
    unexpected: int


class Finding(TypedDict):
    path: list[str | int]
    """The keys and positions that lead from the test to what it is about."""
    message: str
    difference: NotRequired[Difference]
    actual: NotRequired[list[Row]]
    """All actual rows, if a test could expect them."""


def lines_of(finding: Finding) -> list[str]:
    """Return the finding as plain text, with the rows side by side."""
    lines = finding["message"].splitlines()
    if (difference := finding.get("difference")) and difference["columns"]:
        pairs, columns = difference["pairs"], difference["columns"]
        left = aligned("expected", columns, [(pair["expected"], pair["different"]) for pair in pairs])
        right = aligned("actual", columns, [(pair["actual"], pair["different"]) for pair in pairs])
        lines += (f"  {one} | {other}".rstrip() for one, other in zip(left, right, strict=True))
    return lines


def aligned(title: str, columns: list[str], rows: Sequence[tuple[Cells | None, list[int]]]) -> list[str]:
    table = [columns, *(list(shown_cells(cells or [], different)) for cells, different in rows)]
    widths = [max(len(row[index]) for row in table if row) for index in range(len(columns))]
    lines = [title, *("  ".join(map(str.ljust, row, widths)) if row else "(no row)" for row in table)]
    return [line.ljust(max(map(len, lines))) for line in lines]


def shown_cells(cells: Cells, different: list[int]) -> Iterator[str]:
    for index, cell in enumerate(cells):
        text = shown(cell)
        if index in different:
            yield f"*{text}*"
        else:
            yield text if len(text) <= WIDEST_CELL else f"{text[: WIDEST_CELL - 1]}…"


def shown(cell: str | None) -> str:
    """Return a value so that NULL, an empty text and spaces can be told apart."""
    if cell is None:
        return "null"
    return cell if cell == cell.strip() and cell.isprintable() and cell not in ("", "null") else repr(cell)


def entry_of(result: DtpTestResult) -> dict[str, Any]:
    """Return a result as the API and `--json` give it."""
    facts = {"dtp": result.dtp.code, "code": result.code, "state": result.state, "seconds": result.seconds}
    return facts | {"findings": result.findings, "log": result.log}


def text_of(result: DtpTestResult) -> str:
    return "\n".join(line for finding in result.findings for line in lines_of(finding)) or "It was cancelled."
