"""Choosing the service for an engine outside PostgreSQL. Each takes long to import, so that happens at first need."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from django.conf import settings

from tasks.engines.names import DUCKDB

if TYPE_CHECKING:
    from tasks.engines.outside import Service


def service_for(engine: str, stays_warm: bool) -> "Service":
    """Return the engine's service. Only a caller whose thread lasts, such as a worker process, may keep it warm."""
    if engine == DUCKDB:
        from tasks.engines.duckdb.service import DuckDB

        return DuckDB(stays_warm)
    if settings.IS_THROWAWAY:
        return spark_stand_in(stays_warm, {})
    from tasks.engines.spark.service import Spark

    return Spark(engine)


def spark_stand_in(stays_warm: bool, schemas: Mapping[str, str]) -> "Service":
    from tasks.engines.translating import SparkOnDuckDB

    return SparkOnDuckDB(service_for(DUCKDB, stays_warm), schemas)
