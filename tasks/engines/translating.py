"""Running a query for Spark on DuckDB, where no cluster may be reached: in a test."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from tasks.engines.inputs import Name, Session
from tasks.engines.outside import QueryFailed, Rows, RunAgain, Service
from workspaces.warehouse.query_plans import QueryPlan

ADVICE = "A test runs Spark's queries on DuckDB. If that cannot work, leave this activity out, and give its rows."


@dataclass(frozen=True)
class SparkOnDuckDB:
    duckdb: Service
    schemas: Mapping[str, str]
    """The schema to read in place of each real one."""

    @contextmanager
    def query(self, session: Session, text: str, tables: Collection[Name], limit: int | None) -> Iterator[Rows]:
        try:
            with self.duckdb.query(session, self.translated(text), self.renamed(tables), limit) as rows:
                yield rows
        except RunAgain as again:
            raise RunAgain(SparkOnDuckDB(again.service, self.schemas)) from None
        except QueryFailed as failure:
            # Its offset is in the translation.
            raise QueryFailed(failure.cause, advice=ADVICE) from None

    def plan(self, session: Session, text: str, tables: Collection[Name], is_run: bool) -> QueryPlan:
        return self.duckdb.plan(session, self.translated(text), self.renamed(tables), is_run)

    def renamed(self, tables: Collection[Name]) -> list[Name]:
        return [(schema and self.schemas.get(schema, schema), name) for schema, name in tables]

    def translated(self, text: str) -> str:
        try:
            tree = sqlglot.parse_one(text, "spark")
            for node in tree.find_all(exp.Table, exp.Column):
                if schema := self.schemas.get(node.text("db").lower()):
                    node.set("db", exp.to_identifier(schema, quoted=True))
            return tree.sql("duckdb", unsupported_level=ErrorLevel.RAISE)
        except (SqlglotError, RecursionError):
            raise QueryFailed("The query cannot be translated for DuckDB") from None
