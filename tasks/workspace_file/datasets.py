"""Importing the file's datasets. Only the keys that an entry has replace the stored values."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tasks.definition.catalog import Catalog
from tasks.definition.structure import check_target
from tasks.definition.uses import activities_using
from tasks.documents.errors import DefinitionError, Place, StillInUse
from tasks.schema.spec import ActivitySpec
from tasks.schema.validation import validated
from tasks.workspace_file.locating import Locator
from tasks.workspace_file.schema import WorkspaceFile
from workspaces.datasets.changes import Change
from workspaces.datasets.definitions import create_datasets, differences, save_dataset, spec_of
from workspaces.datasets.following import settle_columns
from workspaces.datasets.sharing import set_shares
from workspaces.errors import suggestion
from workspaces.models import User, Workspace
from workspaces.permissions import Action, may
from workspaces.spec import DatasetSpec
from workspaces.warehouse.catalog import compare_tables
from workspaces.warehouse.names import Site
from workspaces.warehouse.view_building import BrokenView


def stored_specs(workspace: Workspace | None) -> dict[str, DatasetSpec]:
    return {code: spec_of(row) for code, row in Catalog(workspace).datasets.items()} if workspace else {}


def dataset_specs(file: WorkspaceFile, workspace: Workspace | None, locator: Locator) -> list[DatasetSpec]:
    stored, specs = stored_specs(workspace), []
    for index, entry in enumerate(file.datasets):
        kept = stored[entry.code].document() if entry.code in stored else {}
        written = entry.model_dump(exclude={"shared_with", "stewards", "rows"}, exclude_none=True)
        given = settle_columns(written, stored.get(entry.code))
        if kept and "columns" in given and stored[entry.code].columns:
            kinds = {
                name: each.get("type") if isinstance(each, dict) else each for name, each in given["columns"].items()
            }
            kept |= stored[entry.code].storage_for({name: str(kind).lower() for name, kind in kinds.items()})
        document = kept | given
        place = Place(path=("datasets", index))
        with locator.at():
            lost = set(kept.get("key", ())) - set(given["columns"]) if "columns" in given else set()
            if "key" not in given and lost and not document.get("columns_from_query"):
                problem = (
                    f"The column {min(lost)} is in the key of {entry.code}. To drop it, give a new key or key: []."
                )
                raise DefinitionError(place.at("columns"), problem)
            specs.append(validated(DatasetSpec, document, place))
    return specs


def import_datasets(
    change: Change, actor: User, workspace: Workspace, file: WorkspaceFile, locator: Locator, allow_data_loss: bool
) -> dict[str, list[str]]:
    """Create and update the datasets, and return the descriptions of the changes by dataset."""
    stored, environment = stored_specs(workspace), workspace.editing_environment
    # Computed again, because the datasets may have changed while the import waited for its turn.
    specs = dataset_specs(file, workspace, locator)
    created, changes, shared = {}, {}, set(workspace.shares.values_list("dataset", flat=True))
    if new := [spec for spec in specs if spec.code not in stored]:
        with locator.at("datasets", specs.index(new[0])):
            lines = create_datasets(change, actor, workspace, environment, new, allow_data_loss)
        created = {spec.code: [line] for spec, line in zip(new, lines, strict=True)}
    # An editor's import also repairs tables that differ from their definition.
    to_compare = [spec for spec in specs if spec.code in stored] if may(actor, Action.EDIT, workspace) else []
    compared = compare_tables(change.owner, Site.of(workspace, environment), to_compare)
    mismatched = {code for code, matches in compared.items() if matches != [True, True]}
    for index, (entry, spec) in enumerate(zip(file.datasets, specs, strict=True)):
        lines = created.get(spec.code, [])
        if spec.code in mismatched or differences(stored.get(spec.code, spec), spec, {}):
            with locator.at("datasets", index):
                lines += save_dataset(change, actor, workspace, environment, spec, allow_data_loss)
        with locator.at("datasets", index, "shared_with"):
            if entry.shared_with is not None and (entry.shared_with or spec.code in shared):
                lines += set_shares(change, actor, workspace, spec.code, entry.shared_with)
        if lines:
            changes[spec.code] = lines
    return changes


def unknown_columns(workspace: Workspace, file: WorkspaceFile, locator: Locator) -> Iterator[str]:
    """Warn of descriptions and rules for columns that a query does not give. Call this after the change."""
    listing = {entry.code: index for index, entry in enumerate(file.datasets) if entry.columns}
    for dataset in workspace.datasets.filter(environment=workspace.editing_environment, code__in=listing):
        for name in (name for name in dataset.column_properties if dataset.columns and name not in dataset.columns):
            advice = suggestion(name, dataset.columns) or " Remove it, or add it to the query."
            problem = f"The query of {dataset} gives no column {name}, so what is written here has no effect.{advice}"
            yield locator.describe(
                DefinitionError(Place(path=("datasets", listing[dataset.code], "columns", name)), problem)
            )


@contextmanager
def locating_views(file: WorkspaceFile, locator: Locator) -> Iterator[None]:
    """Give the error of a view the place of its query, if the file has it."""
    try:
        yield
    except BrokenView as error:
        for index, entry in enumerate(file.datasets):
            if entry.code == error.code and entry.view:
                with locator.at("datasets", index, "view"):
                    raise
        raise


def check_writers(catalog: Catalog, file: WorkspaceFile, changed: Mapping[str, object], locator: Locator) -> None:
    """Raise if an activity no longer fits its changed target: the typologies, or the key that a merge needs."""
    indexes = {entry.code: index for index, entry in enumerate(file.datasets)}
    for row in activities_using(catalog.workspace, *(f"target:{code}" for code in changed)):
        activity = ActivitySpec.model_validate(row.document)
        with locator.at("datasets", indexes[activity.target or ""]):
            try:
                check_target(catalog, Place(row.dtp.code, row.code), activity)
            except DefinitionError as error:
                raise (error if row.dtp.code in catalog.drafts else StillInUse(error)) from None
