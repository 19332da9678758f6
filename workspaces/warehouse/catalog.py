"""Reading table definitions from PostgreSQL's catalog, without locking the tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, partition_name, quoted, sql_type
from workspaces.warehouse.views import compare_views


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
    @property
    def indexes(self) -> Collection[Sequence[str]]: ...
    @property
    def partition_by(self) -> str: ...
    @property
    def view(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Table:
    schema: str
    name: str
    columns: tuple[tuple[str, str], ...]
    """The name and SQL type of each column, in order. Both `columns` and `key` include the typology column."""
    key: tuple[str, ...]
    typologies: frozenset[str]
    # These two say how the rows are stored, so tables that differ only in them are equal.
    indexes: frozenset[tuple[str, ...]] = field(default=frozenset(), compare=False)
    partition_by: str = field(default="", compare=False)
    is_view: bool = field(default=False, compare=False)

    @classmethod
    def declared(cls, schema: str, dataset: DatasetDefinition, keyed: bool = True) -> Self:
        columns = [(name, sql_type(kind)) for name, kind in dataset.columns.items()]
        # A dataset that waits for the columns of its query cannot have its key, indexes and partitions yet.
        key = list(dataset.key) if keyed and columns else []
        indexes, partition_by = (dataset.indexes, dataset.partition_by) if columns else ((), "")
        if dataset.typologies:
            columns.append((TYPOLOGY_COLUMN, "text"))
            key += [TYPOLOGY_COLUMN] if key else []
        typologies, indexed = frozenset(dataset.typologies), frozenset(map(tuple, indexes))
        return cls(
            schema, dataset.code, tuple(columns), tuple(key), typologies, indexed, partition_by, bool(dataset.view)
        )

    def matches(self, other: Self) -> bool:
        return self == other and (self.indexes, self.partition_by) == (other.indexes, other.partition_by)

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
        """Return the quoted names of the table and the tables of its typologies."""
        return [self.sql, *map(self.partition, sorted(self.typologies))]


TABLES = r"""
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
        parts.bounds,
        array(
            select (
                select jsonb_agg(attname order by place)
                from unnest(indkey::smallint[]) with ordinality k(number, place), pg_attribute
                where attrelid = c.oid and attnum = number
            )
            from pg_index
            where indrelid = c.oid and (select relname from pg_class where oid = indexrelid) ~ '\$index \w{8}$'
        ),
        (
            select attname::text from pg_partitioned_table, pg_attribute
            where partrelid = coalesce(parts.first, c.oid) and attrelid = partrelid and attnum = partattrs[0]
        )
    from unnest(%s::text[]) wanted(name), lateral (
        select oid, relname from pg_class where oid = to_regclass(name) and relkind in ('r', 'p', 'v') offset 0
    ) c, lateral (
        select coalesce(array_agg(pg_get_expr(relpartbound, 0)), '{}') as bounds, min(inhrelid) as first
        from pg_inherits, lateral (select relpartbound, relnamespace from pg_class where oid = inhrelid offset 0) part
        where inhparent = c.oid and relnamespace is distinct from to_regnamespace('"tierflow$partitions"')
    ) parts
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
            frozenset(map(tuple, indexes)),
            partition_by or "",
        )
        for name, columns, key, bounds, indexes, partition_by in owner.execute(
            TABLES, [[quoted(schema, name) for name in names]]
        )
    }


def layers(schema: str, reporting_schema: str, dataset: DatasetDefinition) -> tuple[Table, Table]:
    """Return a dataset's table and its reporting copy.

    The copy has no key, because a filter may publish the same row again.
    """
    return Table.declared(schema, dataset), Table.declared(reporting_schema, dataset, keyed=False)


def compare_tables(owner: Connection, site: Site, datasets: Collection[DatasetDefinition]) -> dict[str, list[bool]]:
    """Return, by dataset code, whether each existing table of the dataset matches its definition."""
    views = compare_views(owner, site, {dataset.code: dataset.view for dataset in datasets})
    codes = [dataset.code for dataset in datasets]
    found = {schema: read_tables(owner, schema, codes) for schema in (site.schema, site.reporting_schema)}
    return {
        dataset.code: [
            found[table.schema][table.name].matches(table)
            for table in layers(site.schema, site.reporting_schema, dataset)
            if table.name in found[table.schema]
        ]
        for dataset in datasets
    } | {code: [matches, matches] for code, matches in views.items()}
