"""Writing the audit log."""

from collections.abc import Iterable

from workspaces.models import AuditEvent, User, Workspace


def record(
    actor: User | str, action: str, subject: object, workspace: Workspace | None = None, detail: str = ""
) -> None:
    """Call it in the transaction that does the deed. `detail` must hold no value of a variable."""
    record_all([(actor, action, subject, workspace, detail)])


def record_all(deeds: Iterable[tuple[User | str, str, object, Workspace | None, str]]) -> None:
    """Each deed holds the arguments of `record`."""
    events = [
        AuditEvent(actor=str(actor), action=action, subject=str(subject), workspace=str(workspace or ""), detail=detail)
        for actor, action, subject, workspace, detail in deeds
    ]
    AuditEvent.objects.bulk_create(events, 1000)
