"""The demo workspaces, on generated figures: a monthly close, a close from files, and a shop in Dev-Prod."""

from workspaces import audit
from workspaces.models import AuditEvent, User, Workspace

CODES = ("finance", "webshop", "consolidation")


def add_demo() -> None:
    """Add each demo workspace once. A demo that someone changed or deleted is not restored."""
    for code in CODES:
        events = AuditEvent.objects.filter(workspace=code)
        if events.filter(action="demo.add").exists():
            continue
        if not events.filter(action="demo.begin").exists():
            if Workspace.objects.filter(code=code).exists():
                continue
            # A start that is interrupted from here on is finished by the next one.
            audit.record(User.system(), "demo.begin", code, Workspace(code=code))
        # Imported here, because later starts do not need it.
        from tasks.demo.building import BUILDERS

        if workspace := BUILDERS[code](User.system()):
            audit.record(User.system(), "demo.add", code, workspace)
