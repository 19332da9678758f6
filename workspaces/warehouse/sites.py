"""Finding the application's records that belong to a schema of the datasets' database."""

from typing import TypeVar

from django.db.models import QuerySet

from workspaces.models import Dataset, Environment, RowLock
from workspaces.warehouse.names import Site

Record = TypeVar("Record", Dataset, RowLock)


def at_site(records: QuerySet[Record], site: Site) -> list[Record]:
    """No workspace's code is the name of another workspace's schema."""
    codes = [site.schema, site.schema.removesuffix(f"_{Environment.DEV}")]
    candidates = records.filter(workspace__code__in=codes).select_related("workspace").order_by("pk")
    return [each for each in candidates if each.workspace.schema(each.environment) == site.schema]
