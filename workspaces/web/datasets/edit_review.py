"""Presenting the review of an edit: as marks on the grid's cells, and as the tables of its dialog."""

import json
from typing import Any

from workspaces.edits.comparing import Outcome, Review, RowReview
from workspaces.edits.spec import Values
from workspaces.web.datasets.grid import Cell

MAX_SHOWN_CELLS = 10_000
MAX_SHOWN_PROBLEMS = 8
NUMBER_TYPES = ("integer", "bigint", "numeric", "double")


def marks_of(review: Review) -> list[dict[str, Any]]:
    return [
        {"problems": row.problems, "values": row.values}
        | ({"conflict": row.conflict, "stored": row.stored} if row.outcome == Outcome.STALE else {})
        for row in review.rows
    ]


def review_context(review: Review) -> dict[str, Any]:
    stale, most_rows = review.having(Outcome.STALE), MAX_SHOWN_CELLS // len(review.table.columns)
    problems = [(row, name, problem) for row in review.rows for name, problem in row.problems.items()]
    return {
        "review": review,
        "marks": json.dumps(marks_of(review)),
        "columns": [(name, sql_type.startswith(NUMBER_TYPES)) for name, sql_type in review.table.columns],
        "problem_count": len(problems),
        "problems": [(review.describe_key(row), *rest) for row, *rest in problems[:MAX_SHOWN_PROBLEMS]],
        "stale_count": len(stale),
        "stale": [(row, _versions(review, row)) for row in stale[: most_rows // 2]],
        "changes": [(row.outcome, _cells(review, row.stored, row.result)) for row in review.changes[:most_rows]],
        "unchanged_count": len(review.having(Outcome.UNCHANGED)),
    }


def _versions(review: Review, row: RowReview) -> list[tuple[str, list[Cell]]]:
    """Return a stale row as it is stored and as it was edited, each compared with what the user saw."""
    seen = row.seen or None
    mine = None if row.edit.after is None else row.seen | row.values
    stored = _cells(review, seen, row.stored) if row.stored else []
    if seen is None:
        return [("Stored", stored), ("Yours", _cells(review, row.stored, row.result))]
    return [("Stored", stored), ("Yours", _cells(review, seen, mine) if mine else [])]


def _cells(review: Review, old: Values | None, new: Values | None) -> list[Cell]:
    old, new = old or new or {}, new or old or {}
    return [
        Cell(new.get(name), sql_type.startswith(NUMBER_TYPES), old.get(name) != new.get(name), old.get(name))
        for name, sql_type in review.table.columns
    ]
