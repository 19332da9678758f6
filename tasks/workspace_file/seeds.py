"""The rows of seeds in the workspace file."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from typing import Any

from tasks.workspace_file.locating import Locator
from tasks.workspace_file.report import Report
from tasks.workspace_file.schema import WorkspaceFile
from workspaces.datasets.changes import Change
from workspaces.datasets.seeds import canonical_rows, load_seed, seed_origin, stored_rows
from workspaces.errors import Refusal
from workspaces.locking.resources import Resource
from workspaces.models import Dataset, User, Workspace
from workspaces.permissions import Action, require
from workspaces.spec import DatasetSpec
from workspaces.warehouse.connections import Connection, connect_as_owner


def exported_rows(datasets: Iterable[Dataset]) -> dict[str, str]:
    """Return the CSV of each seed among the datasets."""
    if not (seeds := [dataset for dataset in datasets if dataset.seed]):
        return {}
    with connect_as_owner() as owner:
        return {seed.code: stored_rows(owner, seed) for seed in seeds}


def readable_rows(workspace: Workspace | None, owner: Connection | None = None) -> dict[str, str]:
    """Return the CSV of each seed. One that has grown too large is left out, so that an import can correct it."""
    found = {}
    if workspace and (seeds := workspace.datasets.filter(environment=workspace.editing_environment, seed=True)):
        with nullcontext(owner) if owner else connect_as_owner() as connection:
            for seed in seeds:
                with suppress(Refusal):
                    found[seed.code] = stored_rows(connection, seed)
    return found


def predict_seed_changes(
    change: Change, actor: User, file: WorkspaceFile, locator: Locator, report: Report, stored: Mapping[str, str]
) -> dict[str, str]:
    """Report what `import_seeds` would do, and return the rows that the seeds would have."""
    workspace, rows = report.workspace, dict(stored)
    for index, entry in enumerate(file.datasets):
        if entry.rows is not None:
            dataset = workspace.datasets.get(environment=workspace.editing_environment, code=entry.code)
            with locator.at("datasets", index, "rows"):
                rows[entry.code] = canonical_rows(change.owner, dataset, entry.rows, workspace.timezone)
                old, new = (each.get(entry.code, "").partition("\n")[2] for each in (stored, rows))
                if old != new:
                    require(actor, Action.WRITE, dataset)
                    report.changes.append(f"Seed {dataset}: changed its rows.")
                    report.losses += [] if new else [f"The seed {dataset} would have no rows."]
    return rows


def has_same_rows(workspace: Workspace, entry: dict[str, Any], text: str) -> bool:
    """Return whether a CSV has the rows of an exported entry, in whatever order and spelling."""
    spec = DatasetSpec.model_validate({key: value for key, value in entry.items() if key in DatasetSpec.model_fields})
    with connect_as_owner() as owner, suppress(Refusal):
        return bool(canonical_rows(owner, spec, text, workspace.timezone) == entry["rows"])
    return False


def seeds_to_load(actor: User, workspace: Workspace | None, file: WorkspaceFile) -> Iterator[Resource]:
    """List the seeds for which an import needs a turn. One that is unchanged must not wait for runs."""
    texts = {entry.code: entry.rows for entry in file.datasets if entry.rows is not None}
    if not (workspace and texts):
        return
    writable = workspace.datasets.permitted(actor, Action.WRITE).filter(environment=workspace.editing_environment)
    with connect_as_owner() as owner:
        for dataset in (each for each in writable.filter(code__in=texts) if each.has_own_rows and each.columns):
            # The import itself reports a problem, with its place.
            with suppress(Refusal):
                wanted = canonical_rows(owner, dataset, texts[dataset.code], file.timezone or workspace.timezone)
                if wanted == stored_rows(owner, dataset):
                    continue
            yield Resource(workspace.schema(dataset.environment), dataset.code)


def import_seeds(
    change: Change, actor: User, workspace: Workspace, file: WorkspaceFile, locator: Locator, allow_data_loss: bool
) -> list[str]:
    """Load the rows that the file gives, and return the descriptions of the changes."""
    lines = []
    for index, entry in enumerate(file.datasets):
        if entry.rows is not None:
            dataset = workspace.datasets.get(environment=workspace.editing_environment, code=entry.code)
            origin = seed_origin(actor, entry.code, "Imported with the workspace.")
            with locator.at("datasets", index, "rows"):
                lines += load_seed(change, actor, dataset, entry.rows, origin, allow_data_loss)
    return lines
