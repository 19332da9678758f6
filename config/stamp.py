"""The stamp that `start` writes on the database, so that other processes can check their version and secret key."""

import logging
import os
import signal
from typing import Any

import psycopg
from django.conf import settings
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.utils.crypto import salted_hmac
from psycopg import sql

from workspaces.errors import Refusal

logger = logging.getLogger(__name__)

DISTRIBUTED = "distributed"


def write() -> None:
    with psycopg.connect(**settings.OWNER_DATABASE, autocommit=True) as database:
        stamp = f"{settings.VERSION} {_key_fingerprint()} {DISTRIBUTED * settings.DISTRIBUTED}".strip()
        if _read(database) == stamp:
            return
        database.execute(sql.SQL("comment on database {} is {}").format(sql.Identifier(database.info.dbname), stamp))
        # Server processes check the stamp whenever they connect, so this makes those of the old version stop.
        database.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity"
            " where datname = current_database() and usename = current_user and pid <> pg_backend_pid()"
        )


def check(database: psycopg.Connection) -> None:
    version, fingerprint, switch, *_ = [*_read(database).split(" "), "", ""]
    if not version:
        raise Refusal("This database has not been set up. Run `tierflow start` on it first.")
    if version != settings.VERSION:
        raise Refusal(
            f"This is Tierflow {settings.VERSION}, but the installation runs {version}, so it takes no work. "
            "Install the same version on both."
        )
    if fingerprint != _key_fingerprint():
        raise Refusal(
            "This secret key is not the installation's, so no work is taken. "
            "Set TIERFLOW_SECRET_KEY to the key that `tierflow start` uses."
        )
    # A worker that disagreed would send activities to the wrong pool.
    settings.DISTRIBUTED = switch == DISTRIBUTED


def stop_when_it_differs() -> None:
    """Check the stamp on each new connection of this process and its children, and send SIGTERM if it differs."""
    main = os.getpid()

    def on_connection(connection: BaseDatabaseWrapper, **_: Any) -> None:
        try:
            check(connection.connection)
        except Refusal as refusal:
            logger.error("%s", refusal)
            connection.close()
            os.kill(main, signal.SIGTERM)
            raise

    connection_created.connect(on_connection, weak=False)


def _read(database: psycopg.Connection) -> str:
    row = database.execute(
        "select shobj_description(oid, 'pg_database') from pg_database where datname = current_database()"
    ).fetchone()
    return str((row and row[0]) or "")


def _key_fingerprint() -> str:
    return salted_hmac("config.stamp", "", algorithm="sha256").hexdigest()[:16]
