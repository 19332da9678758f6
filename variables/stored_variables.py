"""What people do with the variables that runs have stored."""

from django.db import transaction

from variables.models import StoredVariable
from workspaces import audit
from workspaces.models import User, Workspace
from workspaces.permissions import Action, require


def action_to_delete(workspace: Workspace, environment: str) -> Action:
    """Changing Dev-Prod's production by hand takes an admin, as loading a file there does."""
    return Action.EDIT if environment == workspace.editing_environment else Action.ADMINISTER


@transaction.atomic
def delete_stored(actor: User, variable: StoredVariable) -> None:
    require(actor, action_to_delete(variable.workspace, variable.environment), variable.workspace)
    audit.record(actor, "stored_variable.delete", variable.name, variable.workspace, variable.environment)
    variable.delete()
