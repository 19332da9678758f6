"""The SQL dialect of each engine."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from tasks.engines.duckdb.differences import duckdb_differences
from tasks.engines.spark.differences import spark_differences
from variables import sql
from variables.placeholders import Value
from variables.sql.duckdb import fill_for_duckdb
from variables.sql.spark import fill_for_spark


@dataclass(frozen=True, slots=True)
class Dialect:
    label: str
    fill: Callable[[str, Mapping[str, Value]], sql.Filled]
    """Puts values into a query so that they stay data."""
    differences: Callable[[str], Iterable[tuple[int, str]]] = lambda query: ()
    """Finds where a query gives other results than in PostgreSQL: an offset and an explanation for each."""


DIALECTS = {
    "postgres": Dialect("PostgreSQL", sql.fill),
    "duckdb": Dialect("DuckDB", fill_for_duckdb, duckdb_differences),
    "spark": Dialect("Spark", fill_for_spark, spark_differences),
}
"""Keyed by sqlglot's name for the dialect."""
