"""A worker process: its lease, its connections to the datasets, and its watchdog thread."""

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
from workspaces.utilities.prepared import fetch
from workspaces.warehouse.connections import Connection, connect, connect_as_owner, end_backend
from workspaces.warehouse.limits import LARGE_ROW
from workspaces.warehouse.logins import repair_login
from workspaces.warehouse.names import Login, Site

logger = logging.getLogger(__name__)

DATABASE_ERRORS = (db.OperationalError, db.InterfaceError, psycopg.OperationalError, psycopg.InterfaceError)
KEPT_CONNECTIONS = 3
TICK_SECONDS = 0.2
SESSION_EXISTS = "select from pg_stat_get_activity(%s::int)"
SHUTDOWN_CODES = (psycopg.errors.AdminShutdown.sqlstate, psycopg.errors.CrashShutdown.sqlstate)
NOTE_BACKEND = """
    update tasks_lease set backend_pid = %s, backend_login = %s
    where expires_at > now() and id = (select lease_id from tasks_step where id = %s and token = %s)
    returning id, set_config('synchronous_commit', %s, true)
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
        """The process id of the backend through which this process last recorded steps."""
        self.is_leaving = False
        self.is_busy = threading.Event()
        threading.Thread(target=self.run_watchdog, name="watchdog", daemon=True).start()

    def abandon(self) -> None:
        """Close all connections and end the lease after an error. The sweep recovers the steps that the lease held."""
        for connection in filter(None, [*self.connections.values(), self.as_owner]):
            connection.close()
        db.connection.close()
        with suppress(*DATABASE_ERRORS):
            self.lease.give_up()

    def leave(self) -> None:
        """End the lease when the process exits, so that it is not counted as alive until the lease expires."""
        self.is_leaving = True
        self.abandon()

    def connection(self, site: Site, claim: Claim) -> Connection:
        connection = self.connections.pop(site, None)
        synchronous_commit = "off"
        if connection is None or not is_usable(connection):
            # This follows every crash. If the next one undid the claim, a step could crash the server without end.
            connection, synchronous_commit = self.open(site), "local"
        self.connections[site] = connection
        if self.noted != (connection, self.lease.id):
            if len(self.connections) > KEPT_CONNECTIONS:
                self.connections.pop(next(iter(self.connections))).close()
            # The process that recovers this step must know which backend to end.
            self.backend = (connection.info.backend_pid, connection.info.user)
            self.noted = None
            if not (leases := fetch(NOTE_BACKEND, [*self.backend, claim.id, claim.token, synchronous_commit])):
                raise psycopg.OperationalError("the worker's lease ran out")
            self.noted = (connection, leases[0][0])
        return connection

    def owner(self) -> Connection:
        """Return the owner's connection, for maintenance. The watchdog opens its own."""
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
        if (watch := self.watch) is None:
            return
        if notice.sqlstate == LARGE_ROW:
            watch.large_row = notice.message_primary or ""
        elif notice.sqlstate in SHUTDOWN_CODES or notice.severity_nonlocalized in ("FATAL", "PANIC"):
            watch.has_shutdown_notice = True
        else:
            watch.log(f"{notice.severity}: {notice.message_primary}\n")

    @contextmanager
    def watching(self, watch: Watch) -> Iterator[None]:
        self.watch = watch
        if not self.is_busy.is_set():
            self.is_busy.set()
        try:
            yield
        finally:
            self.watch = None

    def run_watchdog(self) -> None:
        """Run the watchdog. It enforces deadlines from outside, as an analyst's code can change its own session."""
        is_failing = False
        while not self.is_leaving:
            try:
                self.check_session()
                self.lease.keep()
                if (watch := self.watch) and watch.seconds > TICK_SECONDS:
                    self.check_attempt(watch)
                is_failing = False
            except Exception as error:
                if not is_failing:
                    logger.warning("The watchdog failed and will retry: %s", error)
                is_failing = True
                db.connection.close()
            self.sleep()

    def check_session(self) -> None:
        """End the lease if the database session of this idle process has gone.

        A database crash may have undone the last changes that the process recorded. Those steps are then running again
        under its lease, and the sweep recovers them only after the lease has ended.
        """
        if self.watch is None and (pid := self.session) and not fetch(SESSION_EXISTS, [pid]):
            self.lease.give_up()
            if self.session == pid:
                self.session = None

    def sleep(self) -> None:
        """Sleep until the next check. The watchdog of an idle process wakes only to renew the lease."""
        self.is_busy.clear()
        time.sleep(TICK_SECONDS)
        if self.watch is None:
            self.is_busy.wait(self.lease.renewal_in)

    def check_attempt(self, watch: Watch) -> None:
        if watch.seconds > watch.timeout:
            watch.stop("timeout")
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
    """Return whether an idle connection is still open. It has data to read only if the server has closed it."""
    if connection.closed:
        return False
    listener = select.poll()
    listener.register(connection, select.POLLIN)
    return not listener.poll(0)


@cache
def this_process() -> WorkerProcess:
    return WorkerProcess()
