"""Which published DTPs use a dataset or read an upload. Development may have stopped doing so."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tasks.models import Snapshot, Version
from tasks.production.links import live_versions
from variables.texts import may_become
from workspaces.models import Workspace


def published_users(workspace: Workspace, dataset: str = "", upload: str = "", **signal: Any) -> list[str]:
    versions = live_versions(workspace)
    if "." in dataset:
        return _readers_of_shared(versions, *dataset.split("."))
    if dataset:
        return [code for code, version in versions.items() if any(each["code"] == dataset for each in version.datasets)]
    snapshots = Snapshot.objects.filter(pk__in={pk for each in versions.values() for pk in each.snapshots.values()})
    readers = snapshots.filter(document__contains='"file": ').values_list("code", "document")
    names = ((code, name) for code, document in readers for name in upload_names(document))
    return list(dict.fromkeys(code for code, name in names if may_become(name, upload)))


def _readers_of_shared(versions: dict[str, Version], host: str, code: str) -> list[str]:
    """A version lists only its own workspace's datasets, so search its text for `host.code` and `${host}.code`."""
    named = re.compile(rf'\b{re.escape(host)}(\}}|\\")?\.(\\")?{re.escape(code)}\b', re.IGNORECASE)
    ids = {pk for each in versions.values() for pk in each.snapshots.values()}
    documents = Snapshot.objects.filter(pk__in=ids, document__icontains=host).values_list("pk", "document")
    readers = {pk for pk, document in documents if named.search(document)}
    return [dtp for dtp, version in versions.items() if readers.intersection(version.snapshots.values())]


def upload_names(snapshot: str) -> Iterator[str]:
    for activity in json.loads(snapshot)["dtp"].get("activities", ()):
        yield from filter(None, (loading.get("file") for loading in activity.get("loadings", ())))
