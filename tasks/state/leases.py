"""Leases, which show that a worker process or a scheduler is alive."""

import os
import secrets
import socket
import threading
import time
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now

from tasks.models import Lease
from workspaces.utilities.prepared import fetch

RENEW = """
    update tasks_lease set expires_at = statement_timestamp() + make_interval(secs => %s)
    where id = %s and expires_at > statement_timestamp() returning id
"""


class OwnLease:
    """This process's lease. An expired one is replaced, never extended, as the sweep may be recovering its steps."""

    def __init__(self, role: str) -> None:
        self.role = role
        self.id: int | None = None
        self.valid_until = 0.0
        self.changing = threading.Lock()

    @property
    def has_expired(self) -> bool:
        """Return whether the lease has expired. This uses the local clock, so it works without the database."""
        return time.monotonic() >= self.valid_until

    def current(self) -> int:
        return self.renew() if self.id is None or self.has_expired else self.id

    @property
    def renewal_in(self) -> float:
        """Return the number of seconds until the lease should be renewed."""
        return self.valid_until - time.monotonic() - settings.LEASE_SECONDS * 0.75

    def keep(self) -> None:
        if self.renewal_in <= 0:
            self.renew()

    def renew(self) -> int:
        with self.changing:
            asked, expires_at = time.monotonic(), Now() + timedelta(seconds=settings.LEASE_SECONDS)
            if self.id is None or self.has_expired or not fetch(RENEW, [settings.LEASE_SECONDS, self.id]):
                live_leases().filter(pk=self.id or 0).update(expires_at=Now())
                # The id is random, as a sequence can repeat a value after a database crash.
                self.id = Lease.objects.create(
                    pk=secrets.randbits(53),
                    role=self.role,
                    host=socket.gethostname(),
                    pid=os.getpid(),
                    version=settings.VERSION,
                    expires_at=expires_at,
                ).pk
            self.valid_until = asked + settings.LEASE_SECONDS
            return self.id

    def give_up(self) -> None:
        """End the lease now. If the database is unavailable, the next renewal ends it there."""
        with self.changing:
            self.valid_until = 0
            Lease.objects.filter(pk=self.id or 0).update(expires_at=Now())


def live_leases() -> QuerySet[Lease]:
    return Lease.objects.filter(expires_at__gt=Now())


def is_ready() -> bool:
    """Return whether a default worker and a scheduler are alive, so that a run would start."""
    return {Lease.Role.DEFAULT, Lease.Role.SCHEDULER} <= set(live_leases().values_list("role", flat=True))
