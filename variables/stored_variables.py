"""Deletes variables that runs have stored."""

from django.db import transaction

from variables.models import StoredVariable
from workspaces import audit
from workspaces.models import User
from workspaces.permissions import action_to_change, require


@transaction.atomic
def delete_stored(actor: User, variable: StoredVariable) -> None:
    require(actor, action_to_change(variable.workspace, variable.environment), variable.workspace)
    audit.record(actor, "stored_variable.delete", variable.name, variable.workspace, variable.environment)
    variable.delete()
