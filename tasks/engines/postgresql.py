"""PostgreSQL as the engine: the query becomes part of the statement that uses its rows."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

from tasks.engines.base import Result
from tasks.transaction.statements import FilledCode, Fragment, Statement
from tasks.transaction.transaction import Transaction
from workspaces.locking.resources import EVERY, Resource
from workspaces.warehouse.names import quoted


@dataclass(frozen=True, slots=True)
class PostgreSQL:
    transaction: Transaction
    reads: Sequence[Resource]
    known_columns: Mapping[str, Sequence[str]]
    """The column names of each query whose text shows them, keyed by the query's place."""
    costly: Collection[str]
    """The places of the queries that do more than copy rows."""

    def run(self, query: FilledCode, limit: int | None = None) -> Result:
        def names() -> Sequence[str]:
            return self.known_columns.get(query.place) or column_names(self.transaction, query.place, [query])

        reads = self.reads if query.place in self.costly else ()
        tables = [quoted(read.space, read.name) for read in reads if not read.is_variable and read.name != EVERY]
        return Result([query], names, tables)

    def write_parquet(self, query: FilledCode, file: IO[bytes]) -> None:
        return None


def column_names(transaction: Transaction, place: str, query: Sequence[Fragment]) -> list[str]:
    """Ask PostgreSQL for the names of a query's columns, without running the query."""
    head = "select json_agg(tierflow_keys.name) from (select q.* from (select) as one left join ("
    tail = "\n) as q on false) as nulls, json_object_keys(to_json(nulls.*)) as tierflow_keys(name)"
    return list(json.loads(transaction.value(Statement(place, [head, *query, tail]), needs_rows=False) or "[]"))
