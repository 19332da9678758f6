"""Keeping development's files out of the stores that production uses."""

import json

from tasks.models import Snapshot, Trigger, WrittenPath
from tasks.production.links import live_versions
from workspaces.errors import Refusal
from workspaces.models import Environment, Workspace


def refuse_productions_store(workspace: Workspace, name: str) -> None:
    """Raise if production writes, loads or watches the store. Even a new file there would be taken for a real one."""
    published = {pk for version in live_versions(workspace).values() for pk in version.snapshots.values()}
    datasets = workspace.datasets.filter(environment=Environment.PROD, files__isnull=False)
    if (
        WrittenPath.objects.filter(connection__name=name, environment=Environment.PROD).exists()
        or Trigger.objects.filter(kind=Trigger.Kind.FILES, subject=name).exists()
        or Snapshot.objects.filter(pk__in=published, document__contains=f'"connection": {json.dumps(name)}').exists()
        or any(dataset.files and dataset.files["connection"] == name for dataset in datasets)
    ):
        raise Refusal(
            f"Production uses the store {name}, so development does not deliver to it. Choose a store that is only "
            "for development, or none."
        )
