"""Leases: who is alive."""

import os
import socket
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now

from tasks.models import Lease


def take_lease(role: str) -> int:
    expires_at = Now() + timedelta(seconds=settings.LEASE_SECONDS)
    lease = Lease(
        role=role, host=socket.gethostname(), pid=os.getpid(), version=settings.VERSION, expires_at=expires_at
    )
    lease.save()
    return lease.pk


def renew_lease(lease_id: int) -> bool:
    """False once the sweep has removed it."""
    return bool(Lease.objects.filter(pk=lease_id).update(expires_at=Now() + timedelta(seconds=settings.LEASE_SECONDS)))


def give_up_lease(lease_id: int) -> None:
    Lease.objects.filter(pk=lease_id).update(expires_at=Now())


def live_leases() -> QuerySet[Lease]:
    return Lease.objects.filter(expires_at__gt=Now())


def is_ready() -> bool:
    """Whether a run would start."""
    return {Lease.Role.DEFAULT, Lease.Role.SCHEDULER} <= set(live_leases().values_list("role", flat=True))
