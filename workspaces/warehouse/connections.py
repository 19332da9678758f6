"""Connections to the datasets' database."""

import time
from typing import Any

import psycopg
from django.conf import settings

from workspaces.warehouse.names import Login, Site, password_of, quoted
from workspaces.warehouse.session import startup_options

Connection = psycopg.Connection[tuple[Any, ...]]


def connect_as_owner(timezone: str = "UTC", database: dict[str, Any] | None = None) -> Connection:
    """Open an autocommit connection for Tierflow's own statements. Never run an analyst's SQL on it."""
    keywords = {**(database or settings.DATA_DATABASE), "options": startup_options(TimeZone=timezone)}
    return psycopg.connect(**keywords, autocommit=True)


def connect(site: Site, kind: Login) -> Connection:
    """Open an autocommit connection for analysts' SQL.

    It uses no prepared statements, because that SQL could replace them.
    """
    login = site.login(kind)
    session = {
        "TimeZone": site.timezone,
        "search_path": ",".join(map(quoted, site.search_path)),
        "default_transaction_read_only": "off" if kind == Login.RUNNER else "on",
    }
    keywords = {
        **settings.DATA_DATABASE,
        "user": login,
        "password": password_of(login),
        "options": startup_options(**session),
    }
    return psycopg.connect(**keywords, autocommit=True, prepare_threshold=None)


def end_backend(owner: Connection, pid: int, login: str) -> bool:
    """Terminate a login's connection. Return False if it still exists after five seconds."""
    # Waiting inside pg_terminate_backend polls only ten times a second.
    signal = "select pg_terminate_backend(pid) from pg_stat_activity where pid = %s and usename = %s"
    for _ in range(500):
        if not owner.execute(signal, [pid, login]).fetchall():
            return True
        time.sleep(0.01)
    return False
