"""The SQL functions in the application's database."""

from hashlib import sha256

from django.db import connection, transaction

from config.entry import ROOT

SOURCES = ("workspaces/queue.sql", "tasks/execution/transitions.sql", "tasks/runs/life.sql")


@transaction.atomic
def install_functions() -> None:
    """They hold no data, so they are replaced whole. Unchanged ones stay, as other hosts' workers may be in them."""
    source = "\n".join((ROOT / name).read_text() for name in SOURCES)
    digest, raw = sha256(source.encode()).hexdigest(), connection.connection
    if raw.execute("select obj_description(to_regnamespace('tierflow'), 'pg_namespace')").fetchone() != (digest,):
        raw.execute("drop schema if exists tierflow cascade; create schema tierflow")
        raw.execute(f"{source}; comment on schema tierflow is '{digest}'")
