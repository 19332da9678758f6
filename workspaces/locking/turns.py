"""Runs, loads and changes that conflict take turns, in order of arrival."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg
from django.conf import settings
from django.db import transaction

from workspaces.locking.resources import Resources
from workspaces.models import Turn, Workspace
from workspaces.utilities.prepared import fetch
from workspaces.utilities.supervision import checkpoint

WAKE_CHANNEL = "tierflow_wake"
"""This channel carries the id of a run that has work. The scheduler forwards it to the workers."""
GRANT_CHANNEL = "tierflow_granted"
LOCK_QUEUE = "select pg_advisory_xact_lock(1, 0), set_config('idle_in_transaction_session_timeout', %s, true)"


def idle_timeout() -> str:
    """Return how long an idle session may keep a lock."""
    return f"{settings.LEASE_SECONDS}s"


@contextmanager
def changing_queue() -> Iterator[None]:
    """Open a transaction under the queue's lock. At its end, grant every turn that is no longer blocked."""
    with transaction.atomic(savepoint=False):
        # Every process needs this lock, so one that is frozen or disconnected must lose it.
        fetch(LOCK_QUEUE, [idle_timeout()])
        yield
        fetch("select tierflow.admit()")


def labels_of(resources: Resources) -> dict[str, list[str]]:
    return {"labels": sorted(resources.labels()), "conflicting_labels": sorted(resources.conflicting_labels())}


def ahead_of(turn: Turn) -> list[tuple[Turn, list[str]]]:
    """Return the turns that this turn waits for, each with the datasets or variables that conflict."""
    earlier = Turn.objects.filter(id__lt=turn.pk, labels__overlap=turn.conflicting_labels).order_by("id")[:20]
    return [
        (other, sorted({describe_label(label) for label in set(other.labels) & set(turn.conflicting_labels)}))
        for other in earlier
    ]


def describe_label(label: str) -> str:
    name = label[2:].partition("/")[0].removesuffix(".*")
    return f"variable {name.rpartition('.')[2]}" if name.startswith("$") else name


def describe_wait(turn: Turn) -> str:
    """Describe what a turn waits for. Work in another workspace is not named, as only its members may see it."""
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

    `on_wait` is called about once a second with the reason for the wait. It may raise to stop waiting.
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
    while not Turn.objects.get(pk=turn.pk).granted:
        checkpoint()
        if on_wait and (reason := describe_wait(turn)):
            on_wait(reason)
        list(holder.notifies(timeout=1, stop_after=1))
