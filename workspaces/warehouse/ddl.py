"""The statements that create and alter a dataset's tables."""

from collections.abc import Iterable, Mapping

from workspaces.warehouse.catalog import Table
from workspaces.warehouse.names import TYPOLOGY_COLUMN, literal, partition_name, quoted

Sources = Mapping[str, str]
"""Maps the new name of each column that keeps its values to its old name."""


def column_list(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def create(table: Table) -> list[str]:
    """Return the statements that create the table without its key, which is faster to build after loading."""
    columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in table.columns)
    partitioning = f" partition by list ({TYPOLOGY_COLUMN})" if table.typologies else ""
    statement = f"create table {table.sql} ({columns}){partitioning}"
    return [statement, *create_partitions(table, table.typologies), report_large_rows(table)]


def report_large_rows(table: Table) -> str:
    return f"select tierflow.report_large_rows_of({literal(table.sql)})"


def create_partitions(table: Table, typologies: Iterable[str]) -> list[str]:
    return [
        f"create table {table.partition(typology)} partition of {table.sql}"
        f" ({TYPOLOGY_COLUMN} default {literal(typology)}) for values in ({literal(typology)})"
        for typology in sorted(typologies)
    ]


def key_name(table: Table) -> str:
    # Indexes and tables share one namespace, and no typology starts with a space.
    return quoted(partition_name(table.name, " key"))


def add_key(table: Table) -> list[str]:
    statement = f"alter table {table.sql} add constraint {key_name(table)} primary key ({column_list(table.key)})"
    return [statement] if table.key else []


def can_alter(old: Table, new: Table, sources: Sources) -> bool:
    """Return whether ALTER TABLE can make the change without rewriting rows. It adds columns only at the end."""
    new_names = {source: name for name, source in sources.items()}
    kept = tuple((new_names[name], kind) for name, kind in old.columns if name in new_names)
    return new.columns[: len(kept)] == kept and bool(old.typologies) == bool(new.typologies)


def alter(old: Table, new: Table, sources: Sources) -> list[str]:
    start = f"alter table {new.sql}"
    is_same_key = tuple(sources.get(name) for name in new.key) == old.key
    statements = [f"drop table {old.partition(typology)}" for typology in old.typologies - new.typologies]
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
    return statements + ([] if is_same_key else add_key(new))
