"""What saving a dataset would affect, worked out before anything is changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from workspaces.datasets.column_renames import followed_renames
from workspaces.datasets.matching import find_column
from workspaces.datasets.uses import effects_of_changing, rewriting_wanted
from workspaces.models import Dataset, User
from workspaces.spec import DatasetSpec
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.describing import columns_for_dataset, describe_query
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import QueryError


@dataclass
class Effects:
    columns: list[str]
    """Those that would be dropped, renamed or given another type."""
    lines: list[str] = field(default_factory=list)
    """One sentence for each thing that depends on them."""
    edits: list[Any] = field(default_factory=list)
    """Each text that would follow a rename: its place, and the text before and after."""
    remaining: list[str] = field(default_factory=list)
    """One sentence for each thing that cannot follow a rename."""


def effects_of_saving(reader: User, dataset: Dataset, spec: DatasetSpec, renames: Mapping[str, str]) -> Effects:
    columns = _columns_of_view(dataset, spec.view) if spec.view else spec.columns
    effects = Effects([name for name, kind in dataset.columns.items() if name in renames or columns.get(name) != kind])
    if effects.columns:
        effects.lines = effects_of_changing(reader, dataset, effects.columns)
    followed = dict(followed_renames(dataset, spec, renames))
    for old, new in renames.items():
        answers: list[tuple[object, Any]] = []
        if old in followed and not find_column(new, dataset.columns.keys() - {old}):
            answers += rewriting_wanted.send(Dataset, reader=reader, dataset=dataset, old=old, new=new)
        elif old not in followed and effects.lines:
            effects.remaining.append(f"Check the code that uses {old} yourself: it cannot follow to {new}.")
        for _, plan in answers:
            effects.edits += plan.edits
            effects.remaining += plan.remaining
    return effects


def _columns_of_view(dataset: Dataset, query: str) -> Mapping[str, str]:
    """A query with an error changes nothing, and saving it says why."""
    try:
        with connect_as_owner() as owner:
            described = describe_query(owner, Site.of(dataset.workspace, dataset.environment), query)
        return columns_for_dataset(described.names, described.types)
    except QueryError:
        return dict(dataset.columns)
