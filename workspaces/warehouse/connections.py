"""Connections to the datasets' database."""

import time
from typing import Any

import psycopg
from django.conf import settings

from workspaces.warehouse.names import Login, Site, password_of, quoted

Connection = psycopg.Connection[tuple[Any, ...]]

# A login can change its own defaults, so all that matters is set on connecting, which RESET returns to.
SESSION = {
    "DateStyle": "ISO,YMD",
    "IntervalStyle": "postgres",
    "standard_conforming_strings": "on",
    "extra_float_digits": "1",
    "default_transaction_isolation": "read committed",
    "statement_timeout": "0",
    "lock_timeout": "0",
    "idle_session_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "client_min_messages": "notice",
    "cursor_tuple_fraction": "1",
}


def startup_options(values: dict[str, str]) -> str:
    return " ".join(f"-c {name}=" + value.replace(" ", r"\ ") for name, value in values.items())


def connect_as_owner(timezone: str = "UTC", database: dict[str, Any] | None = None) -> Connection:
    """For Tierflow's own statements. Never run an analyst's SQL on it. It is in autocommit mode."""
    options = startup_options({**SESSION, "TimeZone": timezone})
    keywords = {**(database or settings.DATA_DATABASE), "options": options, "client_encoding": "UTF8"}
    return psycopg.connect(**keywords, autocommit=True)


def connect(site: Site, kind: Login) -> Connection:
    """For analysts' SQL. It is in autocommit mode and prepares nothing, as that SQL could replace what was prepared."""
    login = site.login(kind)
    session = {
        **SESSION,
        "TimeZone": site.timezone,
        "search_path": ",".join(map(quoted, site.search_path)),
        "default_transaction_read_only": "off" if kind == Login.RUNNER else "on",
    }
    keywords = {
        **settings.DATA_DATABASE,
        "user": login,
        "password": password_of(login),
        "options": startup_options(session),
        "client_encoding": "UTF8",
    }
    return psycopg.connect(**keywords, autocommit=True, prepare_threshold=None)


def end_backend(owner: Connection, pid: int, login: str) -> bool:
    """End a login's connection from outside. False if it is still there after five seconds."""
    # Waiting inside pg_terminate_backend polls only ten times a second.
    signal = "select pg_terminate_backend(pid) from pg_stat_activity where pid = %s and usename = %s"
    for _ in range(500):
        if not owner.execute(signal, [pid, login]).fetchall():
            return True
        time.sleep(0.01)
    return False
