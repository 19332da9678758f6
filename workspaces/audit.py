"""Writing the audit log."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.db import connection

from workspaces.errors import Forbidden
from workspaces.models import AuditEvent, User, Workspace

LONGEST_VALUE = 200


def record(
    actor: User | str, action: str, subject: object, workspace: Workspace | None = None, detail: str = ""
) -> None:
    """Add an event to the audit log.

    Call this in the transaction that performs the action. `detail` must not contain a controlled value.
    """
    record_all([(actor, action, subject, workspace, detail)])


def record_all(entries: Iterable[tuple[User | str, str, object, Workspace | None, str]]) -> None:
    """Add several events to the audit log. Each entry is a tuple of the arguments of `record`."""
    events = [
        AuditEvent(actor=str(actor), action=action, subject=str(subject), workspace=str(workspace or ""), detail=detail)
        for actor, action, subject, workspace, detail in entries
    ]
    AuditEvent.objects.bulk_create(events, 1000)


def change(before: object, after: object) -> str:
    """Describe a change of one value for an event's detail."""
    return f"{_shown(before)} → {_shown(after)}"


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    text = "" if value is None else str(value)
    return (text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…") or "(none)"


@contextmanager
def recording_refusals(actor: User, action: str, subject: object, workspace: Workspace) -> Iterator[None]:
    """Record an event if the block is refused for lack of permission, unless the refusal undoes a transaction."""
    try:
        yield
    except Forbidden as refusal:
        if not connection.needs_rollback:
            record(actor, action, subject, workspace, str(refusal))
        raise
