"""Writing the audit log."""

from workspaces.models import AuditEvent, User, Workspace


def record(
    actor: User | str, action: str, subject: object, workspace: Workspace | None = None, detail: str = ""
) -> None:
    """Call it in the transaction that does the deed. `detail` must hold no value of a variable."""
    code = workspace.code if workspace else ""
    AuditEvent.objects.create(actor=str(actor), action=action, subject=str(subject), workspace=code, detail=detail)
