"""Remembering what development has renamed, so that publishing can rename it in production."""

from collections.abc import Collection, Mapping
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from workspaces.models import Dataset, Environment, PublishedNames, Workspace


def ties_of(workspace: Workspace) -> QuerySet[PublishedNames]:
    return PublishedNames.objects.filter(dataset__workspace=workspace).select_related("dataset", "published")


def published_twin(dataset: Dataset) -> Dataset | None:
    """Return the dataset in production that this one in development stands for."""
    if dataset.environment != Environment.DEV:
        return None
    ties = ties_of(dataset.workspace)
    if own := ties.filter(dataset=dataset).first():
        return own.published
    free = dataset.workspace.datasets.exclude(pk__in=ties.values("published"))
    return free.filter(environment=Environment.PROD, code=dataset.code).first()


def tie(dataset: Dataset) -> PublishedNames | None:
    """Call this before the dataset or one of its columns is renamed."""
    twin = published_twin(dataset)
    return PublishedNames.objects.get_or_create(dataset=dataset, published=twin)[0] if twin else None


def note_column(dataset: Dataset, old: str, new: str) -> None:
    if names := tie(dataset):
        present = {name: names.columns.get(name, name) for name in names.published.columns}
        # A column that development has added may have the name that a renamed one has in production.
        renamed = {name: new if now == old else now for name, now in present.items() if now != new}
        names.columns = {name: now for name, now in renamed.items() if name != now}
        names.save()


def pending_columns(names: PublishedNames) -> dict[str, str]:
    columns = names.columns.items()
    return {old: new for old, new in columns if old in names.published.columns and new in names.dataset.columns}


def note_published_columns(
    workspace: Workspace, code: str, before: Collection[str], renames: Mapping[str, str]
) -> None:
    """Follow a change of production's columns, by publishing or by going back."""
    if names := ties_of(workspace).filter(published__code=code).first():
        pairs = ((renames.get(name, name), names.columns.get(name, name)) for name in before)
        names.columns = {old: new for old, new in pairs if old != new and new in names.dataset.columns}
        names.save()


def note_former_code(published: Dataset) -> None:
    for names in PublishedNames.objects.filter(published=published):
        names.former_codes[published.code] = timezone.now().isoformat()
        names.save()


def code_at(names: PublishedNames, moment: datetime) -> str:
    """Return the code that production's dataset had at that moment."""
    later = [(end, code) for code, at in names.former_codes.items() if (end := datetime.fromisoformat(at)) > moment]
    return min(later)[1] if later else names.published.code
