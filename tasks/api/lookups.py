"""Looking up the object that a URL names, with the permission check."""

from typing import Any

from tasks.api.auth import Request
from workspaces.models import Workspace
from workspaces.permissions import Action, GuardedQuerySet, Model


def workspace_for(request: Request, code: str, action: Action = Action.VIEW) -> Workspace:
    return Workspace.objects.get_permitted(request.auth, action, code=code)


def row_for(request: Request, model: type[Model], pk: int, action: Action = Action.VIEW) -> Model:
    guarded: Any = model
    rows: GuardedQuerySet[Model] = guarded.objects.select_related(guarded.workspace_path)
    return rows.get_permitted(request.auth, action, pk=pk)
