"""Saving a dataset whose columns get new names. The app that has the code lets it follow."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any

from workspaces.datasets.changes import Change
from workspaces.datasets.definitions import differences, require_editor, save_dataset, spec_of
from workspaces.datasets.matching import find_column
from workspaces.datasets.recording import Origin, Recording, recording
from workspaces.datasets.tables import StaleDataset
from workspaces.datasets.uses import column_renaming
from workspaces.models import Dataset, User
from workspaces.spec import DatasetSpec
from workspaces.warehouse.versions import Kind


def followed_renames(dataset: Dataset, spec: DatasetSpec, renames: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the renames that code can follow, in an order in which each new name is free.

    Code cannot follow a column that takes the name of a dropped one, or two that swap theirs.
    """
    if not dataset.has_own_rows or spec.view or dataset.environment != dataset.workspace.editing_environment:
        return
    names = set(dataset.columns)
    waiting = {old: new for old, new in renames.items() if old != new and old in names and new in spec.columns}
    while old := next((old for old, new in waiting.items() if not find_column(new, names - {old})), None):
        names = names - {old} | {waiting[old]}
        yield old, waiting.pop(old)


def save_with_renames(
    change: Change,
    actor: User,
    dataset: Dataset,
    spec: DatasetSpec,
    allow_data_loss: bool,
    renames: Mapping[str, str],
    revision: int | None = None,
    recorded: Recording | None = None,
) -> list[str]:
    """Save as `save_dataset` does, and let code follow the renamed columns. Call this inside `with_followers`."""
    place = dataset.workspace, dataset.environment
    stored = Dataset.objects.filter(pk=dataset.pk).first()
    if not (stored and (followed := dict(followed_renames(stored, spec, renames)))):
        return save_dataset(change, actor, *place, spec, allow_data_loss, renames, revision, recorded)
    require_editor(actor, *place)
    if revision not in (None, stored.revision):
        raise StaleDataset(spec.code)
    spec = _with_own_references(spec, followed)
    lines = differences(spec_of(stored), spec, renames)
    origin = Origin(Kind.COLUMNS, str(actor), comment="\n".join(lines))
    with nullcontext(recorded) if recorded else recording(change.owner, origin) as recorded:
        for old, new in followed.items():
            arguments = {"change": change, "actor": actor, "dataset": stored, "recorded": recorded}
            answers: list[tuple[object, Any]] = list(column_renaming.send(Dataset, old=old, new=new, **arguments))
            lines += [line for _, notes in answers for line in notes]
        others = {old: new for old, new in renames.items() if old not in followed}
        lines += save_dataset(change, actor, *place, spec, allow_data_loss, others, recorded=recorded)
    return list(dict.fromkeys(lines))


def _with_own_references(spec: DatasetSpec, renames: Mapping[str, str]) -> DatasetSpec:
    """A rule may still name a column of its own dataset by the old name."""
    names = {f"{spec.code}.{old}": f"{spec.code}.{new}" for old, new in renames.items() if old not in spec.columns}
    properties = {
        name: each.model_copy(update={"references": names.get(each.references, each.references)})
        for name, each in spec.column_properties.items()
    }
    return spec.model_copy(update={"column_properties": properties})
