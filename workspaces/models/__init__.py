from workspaces.models.audit import AuditEvent
from workspaces.models.calendar import Calendar
from workspaces.models.connection import Connection
from workspaces.models.dataset import Dataset, FilledColumns, Share
from workspaces.models.export import Export
from workspaces.models.notification import Notification
from workspaces.models.published_names import PublishedNames
from workspaces.models.row_lock import RowLock
from workspaces.models.stewardship import Stewardship
from workspaces.models.system import SystemSettings
from workspaces.models.token import Token
from workspaces.models.turn import Turn
from workspaces.models.upload import Arrival, Chunk, StoredFile, Upload, UploadVersion
from workspaces.models.user import User
from workspaces.models.workspace import Environment, Workspace, WorkspaceGroupPermission, WorkspaceUserPermission

__all__ = [
    "Arrival",
    "AuditEvent",
    "Calendar",
    "Chunk",
    "Connection",
    "Dataset",
    "Environment",
    "Export",
    "FilledColumns",
    "Notification",
    "PublishedNames",
    "RowLock",
    "Share",
    "Stewardship",
    "StoredFile",
    "SystemSettings",
    "Token",
    "Turn",
    "Upload",
    "UploadVersion",
    "User",
    "Workspace",
    "WorkspaceGroupPermission",
    "WorkspaceUserPermission",
]
