"""The rows that one change added, removed and changed, and the changes of one row."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from django.utils import timezone

from workspaces.datasets.history.log import DatasetChange, changes_from, newest_versions, schema_of
from workspaces.datasets.history.states import NotKept, State, Term, kept_terms, numbered, walk_back, weighted_rows
from workspaces.errors import Refusal
from workspaces.models import Dataset
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import Site, literal, quoted
from workspaces.warehouse.queries import PAGE_SECONDS, guarded
from workspaces.warehouse.versions import Kind, Version, find_versions

WHOLE_NUMBER = re.compile(r"-?[0-9]{1,19}")
Values = list[str | None]


class RowChange(NamedTuple):
    before: Values | None
    after: Values | None

    @property
    def verb(self) -> str:
        return "added" if self.before is None else "removed" if self.after is None else "changed"


@dataclass(frozen=True)
class Difference:
    table: Table
    rows: list[RowChange] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    """How many rows were added, removed and changed in all. A row that was written again as it was is not counted."""

    def document(self) -> dict[str, Any]:
        return {"columns": self.table.names, "rows": [row._asdict() for row in self.rows], "counts": self.counts}


class RowHistory(NamedTuple):
    entries: list[tuple[DatasetChange, Difference | None]]
    """The changes that touched the row, newest first. Those whose rows were not kept have no difference."""
    continues_before: int | None


@contextmanager
def _one_snapshot(dataset: Dataset, seconds: float) -> Iterator[Connection]:
    zone = dataset.workspace.timezone
    with guarded(connect_as_owner(zone), seconds=seconds) as owner, timezone.override(zone):
        # A TRUNCATE would empty the table for an older snapshot too. LOCK takes no snapshot yet.
        owner.execute("set transaction isolation level repeatable read")
        owner.execute(f"lock table {quoted(schema_of(dataset), dataset.code)} in access share mode")
        yield owner


def _walk_back_to(
    owner: Connection, dataset: Dataset, change_id: int, in_reporting: bool = False
) -> Iterator[tuple[list[Version], State, State]]:
    site = Site.of(dataset.workspace, dataset.environment)
    table = [site.reporting_schema if in_reporting else site.schema, dataset.code]
    versions = find_versions(owner, "schema = %s and dataset = %s and id >= %s", [*table, change_id])
    return walk_back(State.present(owner, *table), versions)


def difference_of(
    dataset: Dataset, change: DatasetChange, limit: int, offset: int = 0, seconds: float = PAGE_SECONDS
) -> Difference:
    """Return some of the rows that a change touched, in the order of the key. Raise NotKept if they are unknown."""
    with _one_snapshot(dataset, seconds) as owner:
        *_, step = _walk_back_to(owner, dataset, change.id, change.kind == Kind.WITHDRAWAL)
        return _compare(owner, *step, "true", f"offset {offset:d} limit {limit:d}")


def row_history(dataset: Dataset, key: Sequence[str], searched: int, before: int | None = None) -> RowHistory:
    """Look for a row in a number of the dataset's changes. `key` has the text of each key column, typology last."""
    names = Table.declared(schema_of(dataset), dataset).key
    if not names:
        raise Refusal(f"The dataset {dataset} has no key, so a row cannot be followed from one change to the next.")
    if len(key) != len(names) or any("\0" in value for value in key):
        raise Refusal(f"Give one value for each column of the key, in this order: {', '.join(names)}.")
    found: dict[int, Difference | None] = {}
    with _one_snapshot(dataset, PAGE_SECONDS) as owner:

        @cache
        def versions_with(kept_in: str, condition: str) -> set[int]:
            query = f"select distinct version from {kept_in} where version >= {changes[-1].id} and {condition}"
            return {version for (version,) in owner.execute(query)}

        changes = changes_from(dataset, newest_versions(owner, dataset, searched, before))
        for versions, old, new in _walk_back_to(owner, dataset, changes[-1].id) if changes else ():
            keeps_values = all(each.kind == Kind.COLUMNS and each.kept == "difference" for each in versions)
            if not old.table or keeps_values or versions[0].id > changes[0].id:
                continue
            if not set(names) <= old.names.keys():
                break
            if dataset.typologies and key[-1] not in {each.typology for each in versions}:
                continue
            is_row = _has_values(old.table, {old.names[name]: text for name, text in zip(names, key, strict=True)})
            # One query tells which of the many small changes can have touched the row.
            if all(each.kept == "difference" and not each.old_shape for each in versions) and not any(
                term.version in versions_with(term.table, is_row)
                for each in versions
                for term in kept_terms(each, old.table)
            ):
                continue
            try:
                if (difference := _compare(owner, versions, old, new, is_row, "limit 100")).rows:
                    found[versions[0].id] = difference
            except NotKept:
                found[versions[0].id] = None
    entries = [(change, found[change.id]) for change in changes if change.id in found]
    return RowHistory(entries, changes[-1].id if len(changes) == searched else None)


def _has_values(table: Table, texts: Mapping[str, str]) -> str:
    """Return a condition on weighted rows. For the usual types of a key, it can use an index."""
    tests = []
    for column, (name, kind) in zip(numbered(table), table.columns, strict=True):
        if name in texts and kind in ("integer", "bigint") and WHOLE_NUMBER.fullmatch(texts[name]):
            tests.append(f"{column} = {texts[name]}")
        elif name in texts and kind == "boolean":
            # A boolean is "t" in the grid and "true" as text.
            tests.append(f"{literal(texts[name])} in ({column}::text, concat({column}))")
        elif name in texts:
            tests.append(f"{column}::text = {literal(texts[name])}")
    return " and ".join(tests)


def _compare(
    owner: Connection, versions: Sequence[Version], before: State, after: State, condition: str, window: str
) -> Difference:
    table = before.table or after.table
    if not table or versions[0].kind == Kind.CREATE:
        raise NotKept("The dataset was created, with no rows.")
    if after.table and after.table.columns != table.columns:
        raise NotKept("The columns have changed, so rows cannot be compared.")
    plus, minus = list[Term](), list[Term]()
    for version in versions:
        if version.kept == "difference":
            plus += kept_terms(version, table)
        else:
            plus += before.terms([version.typology])
            minus += after.terms([version.typology]) if after.table else []
    columns = dict(zip(table.names, numbered(table), strict=True))
    key = [columns[name] for name in table.key]
    texts = f"array[{', '.join(f'{name}::text' for name in columns.values())}]::text[]"
    side = f"select {', '.join([f'{texts} as texts', *columns.values()])} from net, generate_series(1, {{}}weight)"
    order = ", ".join(key or [*(f"coalesce(a.{name}, b.{name})" for name in columns.values()), "1"])
    found = owner.execute(
        f"""
        with net as (select * from ({weighted_rows(table, plus, minus)}) net where {condition})
        select a.texts, b.texts, count(*) filter (where a.texts is null) over (),
            count(*) filter (where b.texts is null) over (), count(*) over ()
        from ({side.format("")}) a full join ({side.format("-")}) b {f"using ({', '.join(key)})" if key else "on false"}
        order by {order} {window}
        """
    ).fetchall()
    added, removed, total = found[0][2:] if found else (0, 0, 0)
    counts = {"added": added, "removed": removed, "changed": total - added - removed}
    return Difference(table, [RowChange(*row[:2]) for row in found], counts)
