"""Matching a source's columns with a target's by name, and noticing when a loading stops filling a column.

Runs, previews and the Loadings tab all use these functions, so they cannot disagree.
"""

import hashlib
from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

from workspaces.models import Dataset, FilledColumns
from workspaces.utilities.phrases import listed


def find_column(name: str, columns: Collection[str]) -> str | None:
    """Return the column with this name. If there is no exact match, ignore case."""
    if name in columns:
        return name
    return next((column for column in columns if column.casefold() == name.casefold()), None)


def match_by_name(offered: Iterable[str], columns: Collection[str]) -> dict[str, str]:
    """Map each source column to the target column that it matches, if any."""
    return {name: column for name in offered if (column := find_column(name, columns))}


class Coverage(NamedTuple):
    """The target's columns that a loading by name fills, and those that it leaves NULL."""

    filled: list[str]
    unfilled: list[str]

    @classmethod
    def of(cls, offered: Iterable[str], columns: Collection[str]) -> Self:
        matched = set(match_by_name(offered, columns).values())
        return cls([name for name in columns if name in matched], [name for name in columns if name not in matched])

    def loss_since(self, before: "Coverage | None") -> str:
        """Return a sentence about the columns that are no longer filled, or an empty string."""
        if before is None:
            return ""
        if lost := [name for name in self.unfilled if name in before.filled]:
            return f"The source no longer has a column for {listed(lost)}, which this loading used to fill."
        gone = [name for name in before.filled if name not in self.filled]
        if gone and (new := [name for name in self.unfilled if name not in before.unfilled]):
            return f"This loading used to fill {listed(gone)}. The source lacks the target's new {listed(new)}."
        return ""


def source_key(kind: str, name: str, query: str = "") -> str:
    """Return a key that identifies a loading's source across activities and versions."""
    return f"{kind}:{name}" + (f":{hashlib.sha256(query.encode()).hexdigest()[:16]}" if query else "")


def last_coverage(target: Dataset, source: str) -> Coverage | None:
    """Return the coverage last recorded for the source. If this environment has none, use the other's."""
    found = FilledColumns.objects.filter(
        dataset__workspace=target.workspace_id, dataset__code=target.code, source=source
    )
    row = max(found, key=lambda row: row.dataset_id == target.pk, default=None)
    return Coverage(row.filled, row.unfilled) if row else None


def record_coverage(target: Dataset, source: str, coverage: Coverage) -> str:
    """Record the coverage, unless a column is no longer filled.

    Return a sentence about such columns, or an empty string.
    """
    if not (loss := coverage.loss_since(last_coverage(target, source))):
        FilledColumns.objects.bulk_create(
            [FilledColumns(dataset=target, source=source, **coverage._asdict())],
            update_conflicts=True,
            update_fields=Coverage._fields,
            unique_fields=["dataset", "source"],
        )
    return loss
