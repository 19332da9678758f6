"""Reading table definitions from PostgreSQL's catalog, without locking the tables."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol, Self

from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, partition_name, quoted, sql_type


class DatasetDefinition(Protocol):
    """A Dataset or a DatasetSpec."""

    @property
    def code(self) -> str: ...
    @property
    def columns(self) -> dict[str, str]: ...
    @property
    def key(self) -> Collection[str]: ...
    @property
    def typologies(self) -> Collection[str]: ...


@dataclass(frozen=True, slots=True)
class Table:
    schema: str
    name: str
    columns: tuple[tuple[str, str], ...]
    """The name and SQL type of each column, in order. Both `columns` and `key` include the typology column."""
    key: tuple[str, ...]
    typologies: frozenset[str]

    @classmethod
    def declared(cls, schema: str, dataset: DatasetDefinition, keyed: bool = True) -> Self:
        columns = [(name, sql_type(kind)) for name, kind in dataset.columns.items()]
        key = list(dataset.key) if keyed else []
        if dataset.typologies:
            columns.append((TYPOLOGY_COLUMN, "text"))
            key += [TYPOLOGY_COLUMN] if key else []
        return cls(schema, dataset.code, tuple(columns), tuple(key), frozenset(dataset.typologies))

    @property
    def sql(self) -> str:
        return quoted(self.schema, self.name)

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.columns]

    def partition(self, typology: str | None) -> str:
        return quoted(self.schema, partition_name(self.name, typology))

    @property
    def family(self) -> list[str]:
        """Return the quoted names of the table and its partitions."""
        return [self.sql, *map(self.partition, sorted(self.typologies))]


TABLES = """
    select c.relname,
        array(
            select array[attname::text, format_type(atttypid, atttypmod)] from pg_attribute
            where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum
        ),
        array(
            select attname::text
            from pg_index, unnest(indkey::smallint[]) with ordinality k(number, place), pg_attribute
            where indrelid = c.oid and indisprimary and attrelid = c.oid and attnum = number order by place
        ),
        array(
            select (select pg_get_expr(relpartbound, 0) from pg_class where oid = inhrelid)
            from pg_inherits where inhparent = c.oid
        )
    from unnest(%s::text[]) wanted(name), lateral (
        select oid, relname from pg_class where oid = to_regclass(name) and relkind in ('r', 'p') offset 0
    ) c
"""
SHORT_TYPES = {"timestamp without time zone": "timestamp", "timestamp with time zone": "timestamptz"}


def read_tables(owner: Connection, schema: str, names: Collection[str]) -> dict[str, Table]:
    return {
        name: Table(
            schema,
            name,
            tuple((column, SHORT_TYPES.get(kind, kind)) for column, kind in columns),
            tuple(key),
            frozenset(bound.removeprefix("FOR VALUES IN ('")[:-2].replace("''", "'") for bound in bounds),
        )
        for name, columns, key, bounds in owner.execute(TABLES, [[quoted(schema, name) for name in names]])
    }


def layers(schema: str, reporting_schema: str, dataset: DatasetDefinition) -> tuple[Table, Table]:
    """Return a dataset's table and its reporting copy.

    The copy has no key, because a filter may publish the same row again.
    """
    return Table.declared(schema, dataset), Table.declared(reporting_schema, dataset, keyed=False)


def compare_tables(owner: Connection, site: Site, datasets: Collection[DatasetDefinition]) -> dict[str, list[bool]]:
    """Return, by dataset code, whether each existing table of the dataset matches its definition."""
    codes = [dataset.code for dataset in datasets]
    found = {schema: read_tables(owner, schema, codes) for schema in (site.schema, site.reporting_schema)}
    return {
        dataset.code: [
            found[table.schema][table.name] == table
            for table in layers(site.schema, site.reporting_schema, dataset)
            if table.name in found[table.schema]
        ]
        for dataset in datasets
    }
