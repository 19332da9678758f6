"""Keeping the planner's statistics right after a person's change of rows."""

from workspaces.warehouse.connections import Connection

ANALYZED_SHARE = 0.1


def analyze_if_needed(owner: Connection, table: str, changed: int) -> None:
    """Leave a small change to autovacuum, because analysing a large table takes longer than that change."""
    [(rows,)] = owner.execute("select reltuples from pg_class where oid = %s::regclass", [table])
    if changed >= rows * ANALYZED_SHARE:
        owner.execute(f"analyze {table}".encode())
