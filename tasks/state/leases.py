"""Leases: who is alive."""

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
    """This process's lease. One that has run out stays so, as the sweep may be acting on that: a new one is taken."""

    def __init__(self, role: str) -> None:
        self.role = role
        self.id: int | None = None
        self.lasts_until = 0.0
        self.changing = threading.Lock()

    @property
    def has_lapsed(self) -> bool:
        """By the local clock, which a process that is cut off from the database can still read."""
        return time.monotonic() >= self.lasts_until

    def current(self) -> int:
        return self.renew() if self.id is None or self.has_lapsed else self.id

    @property
    def renewal_in(self) -> float:
        """Seconds."""
        return self.lasts_until - time.monotonic() - settings.LEASE_SECONDS * 0.75

    def keep(self) -> None:
        if self.renewal_in <= 0:
            self.renew()

    def renew(self) -> int:
        with self.changing:
            asked, expires_at = time.monotonic(), Now() + timedelta(seconds=settings.LEASE_SECONDS)
            if self.id is None or self.has_lapsed or not fetch(RENEW, [settings.LEASE_SECONDS, self.id]):
                live_leases().filter(pk=self.id or 0).update(expires_at=Now())
                # A sequence could give an id out twice, when the database crashes just after the first time.
                self.id = Lease.objects.create(
                    pk=secrets.randbits(53),
                    role=self.role,
                    host=socket.gethostname(),
                    pid=os.getpid(),
                    version=settings.VERSION,
                    expires_at=expires_at,
                ).pk
            self.lasts_until = asked + settings.LEASE_SECONDS
            return self.id

    def give_up(self) -> None:
        """If the database is away, the next renewal tells it."""
        with self.changing:
            self.lasts_until = 0
            Lease.objects.filter(pk=self.id or 0).update(expires_at=Now())


def live_leases() -> QuerySet[Lease]:
    return Lease.objects.filter(expires_at__gt=Now())


def is_ready() -> bool:
    """Whether a run would start."""
    return {Lease.Role.DEFAULT, Lease.Role.SCHEDULER} <= set(live_leases().values_list("role", flat=True))
