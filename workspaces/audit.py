"""Writing the audit log."""

from collections.abc import Iterable

from workspaces.models import AuditEvent, User, Workspace


def record(
    actor: User | str, action: str, subject: object, workspace: Workspace | None = None, detail: str = ""
) -> None:
    """Add an event to the audit log.

    Call this in the transaction that performs the action. `detail` must not contain a variable's value.
    """
    record_all([(actor, action, subject, workspace, detail)])


def record_all(entries: Iterable[tuple[User | str, str, object, Workspace | None, str]]) -> None:
    """Add several events to the audit log. Each entry is a tuple of the arguments of `record`."""
    events = [
        AuditEvent(actor=str(actor), action=action, subject=str(subject), workspace=str(workspace or ""), detail=detail)
        for actor, action, subject, workspace, detail in entries
    ]
    AuditEvent.objects.bulk_create(events, 1000)
