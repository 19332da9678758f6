"""Choosing the service for an engine outside PostgreSQL. Each takes long to import, so that happens at first need."""

from typing import TYPE_CHECKING

from tasks.engines.names import DUCKDB

if TYPE_CHECKING:
    from tasks.engines.outside import Service


def service_for(engine: str, stays_warm: bool) -> "Service":
    """Return the engine's service. Only a caller whose thread lasts, such as a worker process, may keep it warm."""
    if engine == DUCKDB:
        from tasks.engines.duckdb.service import DuckDB

        return DuckDB(stays_warm)
    from tasks.engines.spark.service import Spark

    return Spark(engine)
