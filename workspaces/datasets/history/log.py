"""The list of a dataset's changes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from workspaces.errors import NotFound
from workspaces.models import Dataset
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import Site
from workspaces.warehouse.versions import Kind, Version, find_versions

NO_LIMIT = 2**63 - 1
NEWEST = """schema = %(schema)s and dataset = %(code)s and id in (
    select distinct id from tierflow.versions
    where schema = %(schema)s and dataset = %(code)s and id < %(before)s order by id desc limit %(limit)s
)"""
TITLES = {
    Kind.FIRST: "History begins",
    Kind.EARLIER: "A load or a change of columns",
    Kind.CREATE: "Created",
    Kind.LOAD: "Load",
    Kind.EDIT: "Edit",
    Kind.UNDO: "Undo",
    Kind.COPY: "Copy from production",
    Kind.WITHDRAWAL: "Withdrawal",
    Kind.COLUMNS: "Change of columns",
    Kind.DROP: "Deleted",
}


@dataclass(frozen=True)
class DatasetChange:
    id: int
    at: datetime
    kind: str
    actor: str
    """Who made the change, or who started its run."""
    run: int | None
    activity: str
    file: str
    comment: str
    typologies: list[str]
    added: int | None
    removed: int | None
    changed: int | None
    is_kept: bool

    @property
    def title(self) -> str:
        return f"Run {self.run} {self.activity}".strip() if self.run else TITLES[Kind(self.kind)]

    @property
    def counts(self) -> str:
        counts = {"added": self.added, "removed": self.removed, "changed": self.changed}
        texts = [f"{count:,} {verb}" for verb, count in counts.items() if count]
        is_truncated = self.removed is None and self.added is not None
        return ", ".join(texts + ["all earlier rows removed"] * is_truncated)

    @property
    def just_before(self) -> datetime:
        return self.at - timedelta(microseconds=1)


def schema_of(dataset: Dataset) -> str:
    return Site.of(dataset.workspace, dataset.environment).schema


def newest_versions(owner: Connection, dataset: Dataset, limit: int, before: int | None = None) -> list[Version]:
    """Return the versions of the dataset's newest changes whose id is below `before`."""
    values = {"schema": schema_of(dataset), "code": dataset.code, "limit": limit}
    return find_versions(owner, NEWEST, values | {"before": NO_LIMIT if before is None else before})


def list_changes(dataset: Dataset, limit: int, before: int | None = None) -> list[DatasetChange]:
    """Return the dataset's changes, newest first."""
    with connect_as_owner() as owner:
        return changes_from(dataset, newest_versions(owner, dataset, limit, before))


def find_change(dataset: Dataset, change_id: int) -> DatasetChange:
    for change in list_changes(dataset, 1, change_id + 1) if 0 < change_id < NO_LIMIT else ():
        if change.id == change_id:
            return change
    raise NotFound(f"The dataset {dataset} has no change {change_id}. Its history lists their numbers.")


def changes_from(dataset: Dataset, versions: Sequence[Version]) -> list[DatasetChange]:
    runs = dataset.workspace.runs.filter(pk__in={each.run for each in versions if each.run})
    starters = dict(runs.values_list("pk", "started_by__username"))
    changes = []
    for _, group in groupby(reversed(versions), key=lambda version: version.id):
        parts = list(group)
        first = parts[0]
        changes.append(
            DatasetChange(
                id=first.id,
                at=min(each.at for each in parts),
                kind=first.kind,
                actor=first.actor or starters.get(first.run or 0) or "",
                run=first.run,
                activity=first.activity,
                file=first.file,
                comment=first.comment,
                typologies=sorted(each.typology for each in parts if each.typology),
                added=_total(each.added for each in parts),
                removed=_total(each.removed for each in parts),
                changed=_total(each.changed for each in parts),
                is_kept=all(each.kept for each in parts),
            )
        )
    return changes


def _total(counts: Iterable[int | None]) -> int | None:
    known = list(counts)
    return None if None in known else sum(filter(None, known))
