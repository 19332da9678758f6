"""Recording what loadings by name fill, just before a source or a target changes its columns.

Runs record it too, but a loading may not have run since it was written, published or upgraded.
"""

import json
from collections.abc import Iterator
from typing import Any

from django.db.models import Q

from tasks.loadings.base import Loading
from tasks.models import Activity, Snapshot
from tasks.production.links import live_versions
from tasks.schema.spec import LoadingSpec
from workspaces.datasets.matching import Coverage, record_coverage, source_key
from workspaces.models import Dataset, Workspace


def record_loadings(workspace: Workspace, dataset: str = "", upload: str = "", **signal: Any) -> None:
    guests = Workspace.objects.filter(shares_received__workspace=workspace, shares_received__dataset=dataset)
    for home in (workspace, *guests):
        name = dataset if home == workspace else f"{workspace.code}.{dataset}"
        source = source_key("file", upload) if upload else source_key("dataset", name)
        for environment in home.environments:
            for code, loading in loadings_by_name(home, environment, upload or dataset):
                if code == name or loading.source_key(home) == source:
                    _record(home.datasets.filter(environment=environment, code=code).first(), loading)


def _record(target: Dataset | None, loading: Loading) -> None:
    if target and (offered := loading.offered_columns(target.workspace, target.environment, target.columns)):
        record_coverage(target, loading.source_key(target.workspace), Coverage.of(offered, target.columns))


def loadings_by_name(workspace: Workspace, environment: str, word: str) -> Iterator[tuple[str, Loading]]:
    """Yield each loading by name that the environment runs, with its target's code. `word` narrows the search."""
    if environment == workspace.editing_environment:
        uses = [f"target:{word}", f"reads:{word}", f"file:{word}"]
        rows = Activity.objects.filter(Q(uses__overlap=uses) | Q(uses__icontains=f".{word}"), dtp__workspace=workspace)
        activities = list(rows.values_list("document", flat=True))
    else:
        ids = {pk for version in live_versions(workspace).values() for pk in version.snapshots.values()}
        frozen = Snapshot.objects.filter(pk__in=ids, document__contains='"loadings"').values_list("document", flat=True)
        activities = [activity for document in frozen for activity in json.loads(document)["dtp"]["activities"]]
    for activity in activities:
        for spec in map(LoadingSpec.model_validate, activity.get("loadings", ())):
            if not spec.columns:
                yield activity["target"], spec.loading()
