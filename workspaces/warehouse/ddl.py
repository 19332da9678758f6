"""The statements that create and alter a dataset's tables."""

import json
from collections.abc import Iterable, Mapping
from uuid import uuid4

from workspaces.warehouse.catalog import Table
from workspaces.warehouse.names import TYPOLOGY_COLUMN, literal, partition_name, quoted
from workspaces.warehouse.partitions import create_remainder, partitioning

Sources = Mapping[str, str]
"""Maps the new name of each column that keeps its values to its old name."""


def column_list(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def create(table: Table) -> list[str]:
    """Return the statements that create the table. Its key and indexes are faster to build after loading."""
    columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in table.columns)
    if table.typologies:
        division, parts = f" partition by list ({TYPOLOGY_COLUMN})", create_partitions(table, table.typologies)
    else:
        division, parts = partitioning(table), create_remainder(table, table.sql)
    return [f"create table {table.sql} ({columns}){division}", *parts, report_large_rows(table)]


def report_large_rows(table: Table) -> str:
    return f"select tierflow.report_large_rows_of({literal(table.sql)})"


def create_partitions(table: Table, typologies: Iterable[str]) -> list[str]:
    return [
        statement
        for typology in sorted(typologies)
        for statement in (
            f"create table {table.partition(typology)} partition of {table.sql}"
            f" ({TYPOLOGY_COLUMN} default {literal(typology)}) for values in ({literal(typology)})"
            + partitioning(table),
            *create_remainder(table, table.partition(typology)),
        )
    ]


def key_name(table: Table) -> str:
    # Indexes and tables share one namespace, and no typology starts with a space.
    return quoted(partition_name(table.name, " key"))


def add_key(table: Table) -> list[str]:
    statement = f"alter table {table.sql} add constraint {key_name(table)} primary key ({column_list(table.key)})"
    return [statement] if table.key else []


def add_indexes(table: Table, indexes: Iterable[tuple[str, ...]]) -> list[str]:
    # The name marks an index as one that the definition lists. It has no column in it, as columns can be renamed.
    return [
        f"create index {quoted(f'{table.name[:40]}$index {uuid4().hex[:8]}')} on {table.sql} ({column_list(columns)})"
        for columns in sorted(indexes)
    ]


def drop_indexes(table: Table, kept: Iterable[tuple[str, ...]]) -> str:
    return f"select tierflow.drop_indexes({literal(table.sql)}, {literal(json.dumps(list(kept)))})"


def add_key_and_indexes(table: Table) -> list[str]:
    return [*add_key(table), *add_indexes(table, table.indexes)]


def drop_debug_views(table: Table) -> str:
    return f"select tierflow.drop_debug_views({literal(table.sql)})"


def can_alter(old: Table, new: Table, sources: Sources) -> bool:
    """Return whether ALTER TABLE can make the change without rewriting rows. It adds columns only at the end."""
    new_names = {source: name for name, source in sources.items()}
    kept = tuple((new_names[name], kind) for name, kind in old.columns if name in new_names)
    is_divided_alike = (sources.get(new.partition_by, "") == old.partition_by) and (
        (bool(old.typologies), bool(old.partition_by)) == (bool(new.typologies), bool(new.partition_by))
    )
    return new.columns[: len(kept)] == kept and is_divided_alike


def alter(old: Table, new: Table, sources: Sources) -> list[str]:
    start = f"alter table {new.sql}"
    is_same_key = tuple(sources.get(name) for name in new.key) == old.key
    old_indexes = {index: tuple(sources.get(name, "") for name in index) for index in new.indexes}
    statements = [drop_indexes(old, kept=old_indexes.values())]
    statements += [f"drop table {old.partition(typology)}" for typology in old.typologies - new.typologies]
    if old.key and not is_same_key:
        statements.append(f"{start} drop constraint {key_name(old)}")
        statements += [f"{start} alter {quoted(name)} drop not null" for name in old.key]
    statements += [f"{start} drop {quoted(name)}" for name in old.names if name not in sources.values()]
    # Rename in two steps, so that columns can swap names. No column's name starts with a space.
    renamed = list(enumerate((source, name) for name, source in sources.items() if source != name))
    statements += [f'{start} rename {quoted(source)} to " {number}"' for number, (source, _) in renamed]
    statements += [f'{start} rename " {number}" to {quoted(name)}' for number, (_, name) in renamed]
    statements += [f"{start} add {quoted(name)} {kind}" for name, kind in new.columns if name not in sources]
    statements += [*create_partitions(new, new.typologies - old.typologies), report_large_rows(new)]
    statements += add_indexes(new, (index for index, before in old_indexes.items() if before not in old.indexes))
    return statements + ([] if is_same_key else add_key(new))
