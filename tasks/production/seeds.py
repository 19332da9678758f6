"""The rows of seeds in a release. They are part of a definition, so publishing takes them to production."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from workspaces.datasets.changes import Change
from workspaces.datasets.seeds import load_seed, seed_origin, stored_rows
from workspaces.models import Dataset, Environment, User, Workspace
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.versions import Kind, Version, find_versions

PUBLISHED = "Published from development."
WITHOUT_NEW_ROWS = (Kind.CREATE, Kind.COLUMNS, Kind.DROP, Kind.WITHDRAWAL)


class SeedChange(NamedTuple):
    before: str | None
    after: str
    authors: list[str]
    """Who has changed development's rows since they were last published."""
    overwritten: list[str]
    """Who has changed production's rows directly since then."""


def seed_changes(workspace: Workspace, codes: Sequence[str], new_codes: Mapping[str, str]) -> dict[str, SeedChange]:
    """Return the seeds whose rows differ between development and production."""
    if not codes:
        return {}
    found = {}
    live = {
        new_codes.get(each.code, each.code): each for each in workspace.datasets.filter(environment=Environment.PROD)
    }
    with connect_as_owner() as owner:
        for seed in workspace.datasets.filter(environment=Environment.DEV, code__in=codes).order_by("code"):
            old = each if (each := live.get(seed.code)) and each.has_own_rows and each.columns else None
            before, after = stored_rows(owner, old) if old else None, stored_rows(owner, seed)
            if before != after:
                edited, direct = _writes(owner, seed), _writes(owner, old) if old else []
                last = max(
                    (each.id for each in direct if each.kind == Kind.LOAD and each.comment == PUBLISHED), default=0
                )
                people = (sorted({each.actor or "a run" for each in own if each.id > last}) for own in (edited, direct))
                found[seed.code] = SeedChange(before, after, *people)
    return found


def publish_seeds(
    change: Change, actor: User, workspace: Workspace, seeds: Mapping[str, SeedChange], allow_data_loss: bool
) -> None:
    for dataset in workspace.datasets.filter(environment=Environment.PROD, code__in=seeds).order_by("code"):
        origin = seed_origin(actor, dataset.code, PUBLISHED)
        load_seed(change, actor, dataset, seeds[dataset.code].after, origin, allow_data_loss)


def _writes(owner: Connection, dataset: Dataset) -> list[Version]:
    values = [dataset.workspace.schema(dataset.environment), dataset.code, list(map(str, WITHOUT_NEW_ROWS))]
    return find_versions(owner, "schema = %s and dataset = %s and kind <> all(%s)", values)
