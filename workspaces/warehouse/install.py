"""Tierflow's own objects in the datasets' database."""

from pathlib import Path

from workspaces.warehouse.connections import connect_as_owner


def install() -> None:
    """Safe to repeat: every start brings the functions up to this version."""
    with connect_as_owner() as owner, owner.transaction():
        owner.execute("select pg_advisory_xact_lock(0)")
        owner.execute(Path(__file__).with_name("functions.sql").read_bytes())
