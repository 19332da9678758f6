"""Which published DTPs use a dataset or read an upload. Development may have stopped doing so."""

import json
from typing import Any

from tasks.models import Snapshot
from tasks.production.links import live_versions
from workspaces.models import Workspace


def published_users(workspace: Workspace, dataset: str = "", upload: str = "", **signal: Any) -> list[str]:
    versions = live_versions(workspace)
    if dataset:
        return [code for code, version in versions.items() if any(each["code"] == dataset for each in version.datasets)]
    snapshots = Snapshot.objects.filter(pk__in={pk for each in versions.values() for pk in each.snapshots.values()})
    # Inside code, these quotes would be escaped, so only a loading's own key can match.
    readers = snapshots.filter(document__contains=f'"file": {json.dumps(upload)}')
    return list(readers.values_list("code", flat=True).distinct())
