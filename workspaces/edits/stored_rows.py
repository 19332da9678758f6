"""The SQL of an edit. Values go in and come out as PostgreSQL's text, so no digit is lost."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from workspaces.edits.spec import Values
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.closed_rows import closing_query, locks_of
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.names import Site, literal, quoted

POSITION = quoted(" position")
"""The column that numbers the given rows. It cannot clash, because no dataset column starts with a space."""


@dataclass(frozen=True)
class StoredRows:
    connection: Connection
    table: Table

    def normalized(self, rows: Sequence[Values]) -> list[Values]:
        """Return each value as it would be read once it is stored, such as 1.50 for 1.5."""
        query = f"select {self._texts('given')} from {self._given(rows, self.table.names)} order by {POSITION}"
        found = (self._named(texts) for (texts,) in self.connection.execute(query.encode()))
        return [{name: values[name] for name in row} for row, values in zip(rows, found, strict=True)]

    def find(self, rows: Sequence[Values]) -> list[tuple[Values | None, bool]]:
        """Return, for each row, the stored row that has its key and whether another given row has that key too."""
        key = ", ".join(f"given.{quoted(name)}" for name in self.table.key)
        query = (
            f"select stored.tableoid is not null, {self._texts('stored')}, count(*) over (partition by {key}) > 1 "
            f"from {self._given(rows, self.table.key)} left join {self.table.sql} stored on {self._same_key} "
            f"order by {POSITION}"
        )
        found = self.connection.execute(query.encode())
        return [(self._named(texts) if exists else None, is_repeated) for exists, texts, is_repeated in found]

    def closing_locks(self, rows: Sequence[Values], site: Site) -> list[tuple[str, int]]:
        """Return a lock's name and a row's index for each of these rows that a lock closes."""
        if not (query := closing_query(locks_of(site), self.table, f"r.{POSITION} - 1")):
            return []
        given = self._given(rows, self.table.names)
        return self.connection.execute(f"with tierflow_rows as (select * from {given}) {query}".encode()).fetchall()

    def delete(self, rows: Sequence[Values]) -> None:
        given = self._given(rows, self.table.key)
        self._write(rows, f"delete from {self.table.sql} stored using {given} where {self._same_key}")

    def update(self, rows: Sequence[Values]) -> None:
        others = [quoted(name) for name in self.table.names if name not in self.table.key]
        assignments = ", ".join(f"{name} = given.{name}" for name in others)
        given = self._given(rows, self.table.names)
        self._write(rows, f"update {self.table.sql} stored set {assignments} from {given} where {self._same_key}")

    def insert(self, rows: Sequence[Values]) -> None:
        columns, given = column_list(self.table.names), self._given(rows, self.table.names)
        self._write(rows, f"insert into {self.table.sql} ({columns}) select {columns} from {given}")

    def _write(self, rows: Sequence[Values], statement: str) -> None:
        if rows:
            self.connection.execute(statement.encode())

    def _given(self, rows: Sequence[Values], names: Sequence[str]) -> str:
        """Return a subquery named `given` with these columns of the rows, in their types."""
        types = dict(self.table.columns)
        cells = ", ".join(f"(cells ->> {literal(name)})::{types[name]} as {quoted(name)}" for name in names)
        document = json.dumps([{name: row[name] for name in names if name in row} for row in rows], ensure_ascii=False)
        source = f"jsonb_array_elements({literal(document)}) with ordinality t(cells, number)"
        return f"(select number as {POSITION}, {cells} from {source}) given"

    @property
    def _same_key(self) -> str:
        return " and ".join(f"stored.{name} = given.{name}" for name in map(quoted, self.table.key))

    def _texts(self, alias: str) -> str:
        # A cast to text would spell a boolean differently from the rows that pages and the API return.
        cells = (f"{alias}.{quoted(name)}" for name in self.table.names)
        return f"array[{', '.join(f'case when {cell} is not null then concat({cell}) end' for cell in cells)}]"

    def _named(self, texts: list[str | None]) -> Values:
        return dict(zip(self.table.names, texts, strict=True))
