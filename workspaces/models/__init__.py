from workspaces.models.audit import AuditEvent
from workspaces.models.dataset import Dataset, Part, Share
from workspaces.models.system import SystemSettings
from workspaces.models.turn import Turn
from workspaces.models.user import User
from workspaces.models.workspace import Environment, Workspace, WorkspaceGroupPermission, WorkspaceUserPermission

__all__ = [
    "AuditEvent",
    "Dataset",
    "Environment",
    "Part",
    "Share",
    "SystemSettings",
    "Turn",
    "User",
    "Workspace",
    "WorkspaceGroupPermission",
    "WorkspaceUserPermission",
]
