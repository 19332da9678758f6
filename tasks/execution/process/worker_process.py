"""A worker's child process: its lease, its connections to the datasets, and the watchdog beside it."""

import logging
import select
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import psycopg
from django import db
from django.conf import settings

from tasks.execution.process.watch import Watch
from tasks.models import Lease
from tasks.state.leases import OwnLease
from tasks.state.steps import Claim, held
from tasks.transaction.disk import is_disk_full
from workspaces.utilities.prepared import fetch
from workspaces.warehouse.connections import Connection, connect, connect_as_owner, end_backend
from workspaces.warehouse.logins import repair_login
from workspaces.warehouse.names import Login, Site

logger = logging.getLogger(__name__)

DATABASE_ERRORS = (db.OperationalError, db.InterfaceError, psycopg.OperationalError, psycopg.InterfaceError)
KEPT_CONNECTIONS = 3
TICK_SECONDS = 0.2
SESSION_LIVES = "select from pg_stat_get_activity(%s::int)"
NOTE_BACKEND = """
    update tasks_lease set backend_pid = %s, backend_login = %s
    where expires_at > now() and id = (select lease_id from tasks_step where id = %s and token = %s) returning id
"""


class WorkerProcess:
    def __init__(self) -> None:
        self.distributed = settings.POOL == Lease.Role.DISTRIBUTED
        self.lease = OwnLease(settings.POOL)
        self.connections: dict[Site, Connection] = {}
        self.noted: tuple[Connection, int] | None = None
        self.as_owner: Connection | None = None
        self.backend: tuple[int | None, str] = (None, "")
        self.watch: Watch | None = None
        self.session: int | None = None
        """The backend through which it last recorded steps."""
        self.is_leaving = False
        self.is_busy = threading.Event()
        threading.Thread(target=self.keep_watch, name="watchdog", daemon=True).start()

    def abandon(self) -> None:
        """Let go of everything after a fault. The sweep recovers whatever the lease still holds."""
        for connection in filter(None, [*self.connections.values(), self.as_owner]):
            connection.close()
        db.connection.close()
        with suppress(*DATABASE_ERRORS):
            self.lease.give_up()

    def leave(self) -> None:
        """At the end of the process, so that nobody counts on it for the rest of its lease."""
        self.is_leaving = True
        self.abandon()

    def connection(self, site: Site, claim: Claim) -> Connection:
        connection = self.connections.pop(site, None)
        if connection is None or not is_usable(connection):
            connection = self.open(site)
        self.connections[site] = connection
        if self.noted != (connection, self.lease.id):
            if len(self.connections) > KEPT_CONNECTIONS:
                self.connections.pop(next(iter(self.connections))).close()
            # Whoever takes this slot's work away must know which backend to end.
            self.backend = (connection.info.backend_pid, connection.info.user)
            self.noted = None
            if not (leases := fetch(NOTE_BACKEND, [*self.backend, claim.id, claim.token])):
                raise psycopg.OperationalError("the worker's lease ran out")
            self.noted = (connection, leases[0][0])
        return connection

    def owner(self) -> Connection:
        """For upkeep. The watchdog opens its own."""
        if self.as_owner is None or not is_usable(self.as_owner):
            self.as_owner = connect_as_owner()
            self.as_owner.execute("set lock_timeout = '200ms'; set synchronous_commit = off")
        return self.as_owner

    def open(self, site: Site) -> Connection:
        try:
            connection = connect(site, Login.RUNNER)
        except psycopg.OperationalError:
            repair_login(site, Login.RUNNER)
            connection = connect(site, Login.RUNNER)
        connection.add_notice_handler(self.log_notice)
        return connection

    def log_notice(self, notice: psycopg.errors.Diagnostic) -> None:
        if self.watch and notice.severity_nonlocalized not in ("FATAL", "PANIC"):
            self.watch.log(f"{notice.severity}: {notice.message_primary}\n")

    @contextmanager
    def watching(self, watch: Watch) -> Iterator[None]:
        self.watch = watch
        if not self.is_busy.is_set():
            self.is_busy.set()
        try:
            yield
        finally:
            self.watch = None

    def keep_watch(self) -> None:
        """Deadlines are kept from here, as nothing inside an analyst's connection can be relied on."""
        is_failing = False
        while not self.is_leaving:
            try:
                self.check_session()
                self.lease.keep()
                if (watch := self.watch) and watch.seconds > TICK_SECONDS:
                    self.look_after(watch)
                is_failing = False
            except Exception as error:
                if not is_failing:
                    logger.warning("The watchdog keeps trying: %s", error)
                is_failing = True
                db.connection.close()
            self.rest()

    def check_session(self) -> None:
        """A crash may have taken back the last records of a slot that is idle by now, and so would never notice.

        Those steps are running again under its lease, and the sweep recovers them only once that has ended.
        """
        if self.watch is None and (pid := self.session) and not fetch(SESSION_LIVES, [pid]):
            self.lease.give_up()
            if self.session == pid:
                self.session = None

    def rest(self) -> None:
        """An idle slot's watchdog wakes only for the lease."""
        self.is_busy.clear()
        time.sleep(TICK_SECONDS)
        if self.watch is None:
            self.is_busy.wait(self.lease.renewal_in)

    def look_after(self, watch: Watch) -> None:
        if watch.seconds > watch.timeout:
            watch.stop("timeout")
        if is_disk_full():
            watch.stop("disk")
        if not watch.stop_reason:
            watch.save()
            is_cancelled = held(watch.claim).values_list("run__cancel_requested", flat=True).first()
            if is_cancelled is not False:
                watch.stop("cancelled" if is_cancelled else "lost")
        pid, login = self.backend
        if watch.stop_reason and pid:
            with connect_as_owner() as owner:
                if self.watch is watch:
                    end_backend(owner, pid, login)


def is_usable(connection: Connection) -> bool:
    """An idle connection has nothing to read, unless the server has said goodbye."""
    if connection.closed:
        return False
    listener = select.poll()
    listener.register(connection, select.POLLIN)
    return not listener.poll(0)


@cache
def this_process() -> WorkerProcess:
    return WorkerProcess()
