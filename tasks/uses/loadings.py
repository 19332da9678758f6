"""Recording what loadings by name fill, just before a source or a target changes its columns.

Runs record it too, but a loading may not have run since it was written, published or upgraded.
"""

import json
from collections.abc import Iterator
from typing import Any

from django.db.models import Q

from tasks.models import Activity, Snapshot
from tasks.production.links import live_versions
from tasks.schema.spec import LoadingSpec
from workspaces.datasets.matching import Coverage, record_coverage, source_key
from workspaces.datasets.sharing import shared_with
from workspaces.errors import Refusal
from workspaces.models import Dataset, Workspace
from workspaces.warehouse.names import TYPOLOGY_COLUMN


def source_of(workspace: Workspace, loading: LoadingSpec) -> str:
    name = loading.dataset.removeprefix(f"{workspace.code}.") if loading.dataset else getattr(loading, loading.kind)
    return source_key(loading.kind, name, loading.query)


def offered_columns(
    workspace: Workspace, environment: str, loading: LoadingSpec, target: dict[str, str]
) -> dict[str, str]:
    """Return the source's columns and types. The result is empty if the source is missing or external."""
    if loading.file:
        # The file readers take a tenth of a second to import, which most changes never need.
        from workspaces.sources.upload_columns import upload_columns
        from workspaces.sources.uploads import version_at

        try:
            layout = upload_columns(version_at(workspace, loading.file), target, loading.columns)
        except Refusal:
            return {}
        return {name: column.type for name, column in layout.visible.items()}
    host, _, code = (loading.dataset or "").removeprefix(f"{workspace.code}.").rpartition(".")
    own = workspace.datasets.filter(environment=environment)
    datasets = shared_with(workspace, environment).filter(workspace__code=host) if host else own
    dataset = datasets.filter(code=code).first()
    if not dataset:
        return {}
    return {**dataset.columns, TYPOLOGY_COLUMN: "text"} if dataset.typologies else dataset.columns


def record_loadings(workspace: Workspace, dataset: str = "", upload: str = "", **signal: Any) -> None:
    guests = Workspace.objects.filter(shares_received__workspace=workspace, shares_received__dataset=dataset)
    for home in (workspace, *guests):
        name = dataset if home == workspace else f"{workspace.code}.{dataset}"
        source = source_key("file", upload) if upload else source_key("dataset", name)
        for environment in home.environments:
            for code, loading in loadings_by_name(home, environment, upload or dataset):
                if code == name or source_of(home, loading) == source:
                    _record(home.datasets.filter(environment=environment, code=code).first(), loading)


def _record(target: Dataset | None, loading: LoadingSpec) -> None:
    if target and (offered := offered_columns(target.workspace, target.environment, loading, target.columns)):
        record_coverage(target, source_of(target.workspace, loading), Coverage.of(offered, target.columns))


def loadings_by_name(workspace: Workspace, environment: str, word: str) -> Iterator[tuple[str, LoadingSpec]]:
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
        for loading in map(LoadingSpec.model_validate, activity.get("loadings", ())):
            if not loading.columns:
                yield activity["target"], loading
