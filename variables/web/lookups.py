"""Finds the object that a URL names, among those that the reader may see."""

from typing import TypeVar

from django.db.models import Model, QuerySet

from variables.access import require_manager, visible_globals
from variables.models import GlobalVariable
from workspaces.errors import NotFound
from workspaces.models import User

Row = TypeVar("Row", bound=Model)


def get_or_not_found(rows: QuerySet[Row], pk: int) -> Row:
    if found := rows.filter(pk=pk).first():
        return found
    raise NotFound(f"There is no {rows.model._meta.verbose_name} {pk}. It may have just been removed.")


def managed_global(user: User, pk: int, purpose: str) -> GlobalVariable:
    variable = get_or_not_found(visible_globals(user), pk)
    require_manager(user, variable, purpose)
    return variable
