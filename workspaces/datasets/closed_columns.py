"""Keeping closed rows through changes of a dataset's definition, which fire no triggers."""

from collections.abc import Iterator, Mapping

from workspaces.datasets.losses import differs
from workspaces.datasets.matching import find_column
from workspaces.datasets.retyping import kept_rows
from workspaces.models import RowLock
from workspaces.utilities.phrases import listed
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.closed_rows import ClosedRows, closing_query, locks_of
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import Sources
from workspaces.warehouse.names import Site, quoted

ROW_ID = "(tableoid, ctid)::text"
ID_COLUMN = quoted(" row")
"""The name cannot clash, because no dataset column starts with a space."""


def follow_renames(site: Site, table: Table, renames: Mapping[str, str]) -> None:
    """Let the locks that find rows of the table by a renamed column go on doing so."""
    known = [*renames, *table.names]
    for lock in (lock for lock in locks_of(site) if table.name in lock.datasets or not lock.datasets):
        earlier = lock.renamed_columns.get(table.name, {})
        for column in map(str.casefold, lock.where):
            name = find_column(earlier.get(column, column), known) or find_column(column, known)
            if name and name in renames:
                lock.renamed_columns.setdefault(table.name, {})[column] = renames[name]
                lock.save(update_fields=["renamed_columns"])


def refuse_reshaping_closed_rows(
    owner: Connection,
    site: Site,
    earlier_locks: list[RowLock],
    old: Table,
    new: Table,
    sources: Sources,
    values: Mapping[str, str],
) -> None:
    """Raise unless the same rows are closed before and after the change, with the same values.

    `earlier_locks` have not followed its renames. `values` has the SQL for each new column, in terms of the old ones.
    """
    locks = locks_of(site)
    # After a crash, the table may have its new names already.
    is_renaming = any(name != source for name, source in sources.items())
    before = closing_query(earlier_locks if is_renaming else locks, old, f"r.{ID_COLUMN}")
    after = closing_query(locks, new, f"r.{ID_COLUMN}")
    altered = " or ".join(_alterations(old, new, sources, values)) or "false"
    if not (before or after) or (before == after and altered == "false" and old.typologies <= new.typologies):
        return
    selection = "".join(f", {value} as {quoted(name)}" for name, value in values.items())
    new_rows = f"select case when {altered} then 'altered' else {ROW_ID} end as {ID_COLUMN}{selection} from {old.sql}"
    query = f"""
        with before(lock, id) as ({_closed_among(f"select {ROW_ID} as {ID_COLUMN}, * from {old.sql}", before)}),
        after(lock, id) as ({_closed_among(f"{new_rows} where {kept_rows(old, new)}", after)})
        select distinct lock from before full join after using (lock, id) where before.id is null or after.id is null
    """
    _refuse(owner, query, f"This change of columns or typologies would add, alter or remove rows of {old.name}")


def refuse_dropping_closed_rows(owner: Connection, site: Site, table: Table) -> None:
    if closing := closing_query(locks_of(site), table, "null"):
        query = f"select distinct lock from ({_closed_among(f'table {table.sql}', closing)}) as closed(lock)"
        _refuse(owner, query, f"Deleting {table.name} would remove rows")


def has_closed_rows(owner: Connection, lock: RowLock, table: Table) -> bool:
    rows = _closed_among(f"table {table.sql}", closing_query([lock], table, "null"))
    return bool(owner.execute(f"{rows} limit 1").rowcount)


def _alterations(old: Table, new: Table, sources: Sources, values: Mapping[str, str]) -> Iterator[str]:
    """Yield a condition for each way in which the change can alter a row. A new column or a new name alters none."""
    new_names, new_types = {source: name for name, source in sources.items()}, dict(new.columns)
    for name, kind in old.columns:
        if name not in new_names:
            yield f"{quoted(name)} is not null"
        elif (new_type := new_types[new_names[name]]) != kind:
            yield differs(quoted(name), values[new_names[name]], kind, new_type)
        if name in values and sources.get(name) != name:
            # The name now stands for other values, as when debit and credit are swapped.
            yield f"{quoted(name)}::text is distinct from ({values[name]})::text"


def _closed_among(rows: str, closing: str) -> str:
    if not closing:
        return "select null::text, null::text where false"
    return f"with tierflow_rows as not materialized ({rows}) {closing}"


def _refuse(owner: Connection, query: str, effect: str) -> None:
    if names := sorted(name for (name,) in owner.execute(query)):
        raise ClosedRows(
            f"{effect} that are closed by the lock{'s' * (len(names) > 1)} {listed(names)}, so nothing was changed. "
            "Ask a workspace admin to reopen them first."
        )
