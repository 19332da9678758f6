"""Which published DTPs read an upload."""

import json
from typing import Any

from tasks.models import Dtp, Snapshot
from workspaces.models import Workspace


def published_readers(workspace: Workspace, name: str, **_: Any) -> list[str]:
    live = (
        Dtp.objects.filter(workspace=workspace)
        .exclude(live_version=None)
        .values_list("live_version__snapshots", flat=True)
    )
    snapshots = Snapshot.objects.filter(pk__in={pk for version in live for pk in version.values()})
    # Inside code, these quotes would be escaped, so only a loading's own key can match.
    return list(
        snapshots.filter(document__contains=f'"file": {json.dumps(name)}').values_list("code", flat=True).distinct()
    )
