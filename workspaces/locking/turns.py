"""Runs, loads and changes that conflict take turns, in order of arrival."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import psycopg
from django.conf import settings
from django.db import transaction

from workspaces.errors import Refusal
from workspaces.locking.resources import Resources
from workspaces.models import Turn, Workspace
from workspaces.utilities.prepared import fetch

WAKE_CHANNEL = "tierflow_wake"
"""Carries the id of a run that has work. The scheduler passes it on to the workers."""
GRANT_CHANNEL = "tierflow_granted"
SEATS = threading.BoundedSemaphore(4)
"""So many threads may wait for long. More would leave a web process none for other requests."""
STANDING_SECONDS = 5
LOCK_QUEUE = "select pg_advisory_xact_lock(1, 0), set_config('idle_in_transaction_session_timeout', %s, true)"


def idle_timeout() -> str:
    """How long a silent process may keep a lock."""
    return f"{settings.LEASE_SECONDS}s"


@contextmanager
def changing_queue() -> Iterator[None]:
    """One change at a time. Afterwards, whoever can go is let in."""
    with transaction.atomic(savepoint=False):
        # Everybody needs this lock, so a process that is frozen or cut off must lose it.
        fetch(LOCK_QUEUE, [idle_timeout()])
        yield
        fetch("select tierflow.admit()")


def labels_of(resources: Resources) -> dict[str, list[str]]:
    return {"labels": sorted(resources.labels()), "conflicting_labels": sorted(resources.conflicting_labels())}


def ahead_of(turn: Turn) -> list[tuple[Turn, list[str]]]:
    """The turns that this one waits for, each with the datasets or variables at stake."""
    earlier = Turn.objects.filter(id__lt=turn.pk, labels__overlap=turn.conflicting_labels).order_by("id")[:20]
    return [
        (other, sorted({at_stake(label) for label in set(other.labels) & set(turn.conflicting_labels)}))
        for other in earlier
    ]


def at_stake(label: str) -> str:
    name = label[2:].partition("/")[0].removesuffix(".*")
    return f"variable {name.rpartition('.')[2]}" if name.startswith("$") else name


def describe_wait(turn: Turn) -> str:
    """Work in another workspace is not named: its members alone may know of it."""
    reasons = [
        f"{other.purpose if other.workspace_id == turn.workspace_id else 'work in another workspace'}"
        f" (over {', '.join(names[:5])})"
        for other, names in ahead_of(turn)[:3]
    ]
    return f"Waits for {'; '.join(reasons)}." if reasons else ""


@contextmanager
def taking_turn(
    workspace: Workspace, purpose: str, resources: Resources, on_wait: Callable[[str], None] | None = None
) -> Iterator[None]:
    """Wait for the resources and hold them. Enter it outside any transaction.

    `on_wait` hears about once a second what is in the way, and may raise to give up.
    """
    with psycopg.connect(**settings.OWNER_DATABASE, autocommit=True) as holder:
        holder.execute(f"listen {GRANT_CHANNEL}")
        with changing_queue():
            turn = Turn.objects.create(workspace=workspace, purpose=purpose, **labels_of(resources))
            holder.execute("select pg_advisory_lock(%s::bigint)", [turn.pk])
        try:
            wait_until_granted(turn, holder, on_wait)
            yield
        finally:
            with changing_queue():
                Turn.objects.filter(pk=turn.pk).delete()


def wait_until_granted(turn: Turn, holder: psycopg.Connection, on_wait: Callable[[str], None] | None) -> None:
    stands_until = time.monotonic() + STANDING_SECONDS
    with ExitStack() as seat:
        while not Turn.objects.get(pk=turn.pk).granted:
            if on_wait and (reason := describe_wait(turn)):
                on_wait(reason)
            if time.monotonic() > stands_until:
                if not SEATS.acquire(blocking=False):
                    raise Refusal(
                        f"Nothing was changed, as too many changes wait for their turn. {describe_wait(turn)} "
                        "Try again after that."
                    )
                seat.callback(SEATS.release)
                stands_until = float("inf")
            list(holder.notifies(timeout=1, stop_after=1))
