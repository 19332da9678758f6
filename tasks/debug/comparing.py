"""How a debug run's copy differs from the real rows as they are now."""

from dataclasses import dataclass

from tasks.debug.overlays import Overlay
from tasks.models import DebugPartition
from workspaces.datasets.browsing import PAGE_ROWS, Selection
from workspaces.errors import NotFound, Refusal
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.names import quoted
from workspaces.warehouse.queries import Sample, guarded, sample

KINDS = ("added", "removed", "changed")


@dataclass(frozen=True, slots=True)
class Comparison:
    counts: dict[str, int]
    """Without a key no row counts as changed, and a row that appears twice counts twice."""
    sample: Sample
    """A changed row has the copy's values, and then the real ones."""
    left_out: list[str]
    """Columns that have changed since the copy was made."""
    kind: str
    """The kind of difference that the sample shows."""


def copy_of(owner: Connection, partition: DebugPartition, code: str) -> Table:
    """Return the table with the run's own rows, which for a large dataset may be only its slices."""
    if code in partition.datasets and (overlay := Overlay.find(owner, partition.site, code)):
        return overlay.stored
    if code in partition.datasets and (found := read_tables(owner, partition.site.debug_schema, [code])):
        return found[code]
    raise NotFound(f"Run {partition.pk} has no copy of {code}, or is still making it.")


def compare(
    partition: DebugPartition, code: str, kind: str | None, selection: Selection, other: DebugPartition | None = None
) -> Comparison:
    """Compare with the real rows, or with another debug run's copy.

    Without a kind, or with one that a dataset with no key cannot have, show the first that occurs.
    """
    # Only the owner may read both tables. These statements contain only names from the catalog.
    with guarded(connect_as_owner(partition.site.timezone)) as owner:
        copy, real = copy_of(owner, partition, code), read_tables(owner, partition.site.schema, [code]).get(code)
        real = copy_of(owner, other, code) if other else real
        names = [name for name, _ in filter(set(real.columns).__contains__, copy.columns)] if real else []
        if not real or not names:
            raise Refusal(f"The real {code} has been deleted or has no column left in common with this copy.")
        is_keyed = bool(copy.key) and copy.key == real.key and set(copy.key) <= set(names)
        overlay, rows = Overlay.find(owner, partition.site, code), real.sql
        if overlay and not other:
            if not {copy.names[place] for place in overlay.places} <= set(names):
                raise Refusal(f"The real {code} has lost a column of the slices that were copied. Debug it again.")
            rows = f"(select * from {real.sql} where {overlay.copied_condition(owner)})"
        queries = _by_key(copy, rows, names) if is_keyed else _as_multisets(copy, rows, names)
        counts = {
            each: owner.execute(f"select count(*) from ({sql}) rows").fetchall()[0][0] for each, sql in queries.items()
        }
        order = ", ".join(str(names.index(name) + 1) for name in (copy.key if is_keyed else names))
        found = Sample([], [], False)
        if kind not in queries:
            kind = next((each for each in reversed(KINDS) if counts.get(each)), "")
        if counts.get(kind):
            found = sample(owner, f"{queries[kind]} order by {order} {selection.window}", PAGE_ROWS)
    return Comparison(counts, found, sorted({*copy.names, *real.names} - set(names)), kind)


def _by_key(copy: Table, real: str, names: list[str]) -> dict[str, str]:
    same_key = " and ".join(f"a.{name} = b.{name}" for name in map(quoted, copy.key))
    ours, theirs = (", ".join(quoted(side, name) for name in names) for side in "ab")

    def only_in(table: str, other: str) -> str:
        return f"select {ours} from {table} a where not exists (select from {other} b where {same_key})"

    pairs = f"select {ours}, {theirs} from {copy.sql} a join {real} b on {same_key}"
    changed = f"{pairs} where row({ours}) is distinct from row({theirs})"
    return {"added": only_in(copy.sql, real), "removed": only_in(real, copy.sql), "changed": changed}


def _as_multisets(copy: Table, real: str, names: list[str]) -> dict[str, str]:
    ours, theirs = (f"select {column_list(names)} from {table} as rows" for table in (copy.sql, real))
    return {"added": f"{ours} except all {theirs}", "removed": f"{theirs} except all {ours}"}
