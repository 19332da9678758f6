"""Following each published version's columns through later renames and drops in production."""

from collections.abc import Collection, Mapping

from tasks.models import Version
from workspaces.datasets.published_names import code_at, ties_of
from workspaces.models import Workspace
from workspaces.spec import DatasetSpec


def note_column_changes(workspace: Workspace, old: DatasetSpec, new: DatasetSpec, renames: Mapping[str, str]) -> None:
    dropped = {name: None for name in old.columns if name not in new.columns}
    if not (changes := {**dropped, **renames}):
        return
    versions = list(Version.objects.filter(dtp__workspace=workspace).only("datasets", "column_changes", "published_at"))
    names = ties_of(workspace).filter(published__code=old.code).first()
    for version in versions:
        code = code_at(names, version.published_at) if names else old.code
        for dataset in (each for each in version.datasets if each["code"] == code):
            so_far = version.column_changes.get(code, {})
            version.column_changes[code] = combine_changes(dataset.get("columns", {}), so_far, changes)
    Version.objects.bulk_update(versions, ["column_changes"], 200)


def combine_changes(
    columns: Collection[str], so_far: Mapping[str, str | None], changes: Mapping[str, str | None]
) -> dict[str, str | None]:
    """Return the new name of each column whose name differs after the changes, or None if it was dropped."""
    before = {name: so_far.get(name, name) for name in columns}
    after = {name: present and changes.get(present, present) for name, present in before.items()}
    return {name: present for name, present in after.items() if present != name}
