"""The demo workspace: a small group's monthly close, on generated figures."""

from pathlib import Path

from workspaces import audit
from workspaces.models import AuditEvent, User, Workspace
from workspaces.warehouse.connections import connect_as_owner

CODE = "finance"
FOLDER = Path(__file__).parent


def add_demo() -> None:
    """Once only: a demo that someone changed or deleted stays that way."""
    events = AuditEvent.objects.filter(workspace=CODE)
    if events.filter(action="demo.add").exists():
        return
    system = User.system()
    if not events.filter(action="demo.begin").exists():
        if Workspace.objects.filter(code=CODE).exists():
            return
        # A start that is interrupted from here on is finished by the next one.
        audit.record(system, "demo.begin", CODE, Workspace(code=CODE))
    # Every later start is spared this import.
    from tasks.workspace_file.importing import import_workspace

    workspace = import_workspace(system, (FOLDER / "finance.yaml").read_bytes()).workspace
    with connect_as_owner() as owner, owner.transaction():
        owner.execute((FOLDER / "figures.sql").read_bytes())
    audit.record(system, "demo.add", CODE, workspace)
