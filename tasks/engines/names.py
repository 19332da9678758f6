"""The engines that an activity can name. Every command imports this module, so it imports nothing."""

POSTGRESQL, DUCKDB = "postgresql", "duckdb"
BUILT_IN = {POSTGRESQL: "postgres", DUCKDB: "duckdb"}
"""The dialect of each engine that needs no connection."""


def dialect_of(engine: str) -> str:
    """Any engine that is not built in is the name of a Spark connection."""
    return BUILT_IN.get(engine, "spark")
