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

from tasks.execution import ledger
from tasks.execution.liveness import give_up_lease, renew_lease, take_lease
from tasks.execution.watch import Watch
from tasks.models import Lease, Step
from workspaces.warehouse.connections import Connection, connect, connect_as_owner, end_backend
from workspaces.warehouse.logins import repair_login
from workspaces.warehouse.names import Login, Site

logger = logging.getLogger(__name__)

DATABASE_ERRORS = (db.OperationalError, db.InterfaceError, psycopg.OperationalError, psycopg.InterfaceError)
KEPT_CONNECTIONS = 3
TICK_SECONDS = 0.2
NOTE_BACKEND = "update tasks_lease set backend_pid = %s, backend_login = %s where id = %s returning id"


class Slot:
    def __init__(self) -> None:
        self.distributed = settings.POOL == Lease.Role.DISTRIBUTED
        self.lease_id: int | None = None
        self.leasing = threading.Lock()
        self.connections: dict[Site, Connection] = {}
        self.current: Connection | None = None
        self.as_owner: Connection | None = None
        self.backend: tuple[int | None, str] = (None, "")
        self.watch: Watch | None = None
        threading.Thread(target=self.keep_watch, name="watchdog", daemon=True).start()

    def lease(self) -> int:
        with self.leasing:
            if self.lease_id is None:
                self.lease_id, self.current = take_lease(settings.POOL), None
            return self.lease_id

    def abandon(self) -> None:
        """Let go of everything after a fault. The sweep recovers whatever the lease still holds."""
        lease_id, self.lease_id = self.lease_id, None
        for connection in self.connections.values():
            connection.close()
        db.connection.close()
        if lease_id:
            with suppress(*DATABASE_ERRORS):
                give_up_lease(lease_id)

    def connection(self, site: Site) -> Connection:
        connection = self.connections.pop(site, None)
        if connection is None or not is_usable(connection):
            connection = self.open(site)
        self.connections[site] = connection
        if connection is not self.current:
            if len(self.connections) > KEPT_CONNECTIONS:
                self.connections.pop(next(iter(self.connections))).close()
            # Whoever takes this slot's work away must know which backend to end.
            self.backend = (connection.info.backend_pid, connection.info.user)
            ledger.query(NOTE_BACKEND, [*self.backend, self.lease()])
            self.current = connection
        return connection

    def owner(self) -> Connection:
        """For upkeep. The watchdog opens its own."""
        if self.as_owner is None or not is_usable(self.as_owner):
            self.as_owner = connect_as_owner()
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
        try:
            yield
        finally:
            self.watch = None

    def keep_watch(self) -> None:
        """Deadlines are kept from here, as nothing inside an analyst's connection can be relied on."""
        renewed = 0.0
        while True:
            try:
                if (watch := self.watch) and watch.seconds > TICK_SECONDS:
                    self.look_after(watch)
                if time.monotonic() - renewed > settings.LEASE_SECONDS / 4 or self.lease_id is None:
                    self.renew()
                    renewed = time.monotonic()
            except Exception as error:
                logger.warning("The watchdog will try again: %s", error)
                db.connection.close()
            time.sleep(TICK_SECONDS)

    def renew(self) -> None:
        lease_id = self.lease()
        if not renew_lease(lease_id) and self.lease_id == lease_id:
            self.lease_id = None

    def look_after(self, watch: Watch) -> None:
        if watch.seconds > watch.timeout:
            watch.stop_reason = watch.stop_reason or "timeout"
        if not watch.stop_reason:
            watch.save()
            held = Step.objects.filter(pk=watch.claim.id, token=watch.claim.token, state=Step.State.RUNNING)
            is_cancelled = held.values_list("run__cancel_requested", flat=True).first()
            watch.stop_reason = "lost" if is_cancelled is None else "cancelled" if is_cancelled else None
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
def this_slot() -> Slot:
    return Slot()
