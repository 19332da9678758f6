"""What production's datasets need, so that an earlier version can run on them again."""

from collections.abc import Iterator

from tasks.definition.freezing import snapshots_by_code
from tasks.models import Dtp, Version
from tasks.production.releases import Release, reads_column, selects_new_column
from tasks.production.renames import restore_codes
from workspaces.datasets.renaming import with_columns_renamed
from workspaces.spec import DatasetSpec


def earlier_release(dtp: Dtp, version: Version) -> Release:
    """Prepare a return to a version. Datasets regain what it needs, and keep their columns, types and typologies."""
    version = Version.objects.get(pk=version.pk)
    renames: dict[str, dict[str, str]] = {}
    release = Release(dtp, version.snapshots, [], renames, restored=version)
    restore_codes(release, version)
    summaries = (each.summary for each in snapshots_by_code(version.snapshots).values())
    targets = {activity.get("target") for summary in summaries for activity in summary["activities"].values()}
    for published in map(DatasetSpec.model_validate, version.datasets):
        present, changes = release.shapes.get(published.code), version.column_changes.get(published.code, {})
        if published.view:
            if present and not present.view:
                release.obstacles.append(
                    f"{published.code} was a view in version {version}, and going back would delete the rows that it "
                    "has now. Make it a view in development, and publish that."
                )
            release.datasets.append(published)
            continue
        present = None if present and present.view else present
        current = present or published
        if present and (back := names_to_restore(release, present, changes)):
            renames[published.code], current = back, with_columns_renamed(present, back)
        taken = {name.casefold() for name in current.columns}
        added = {name: kind for name, kind in published.columns.items() if name.casefold() not in taken}
        columns = current.columns | added
        key = published.key if published.code in targets and set(published.key) <= columns.keys() else current.key
        typologies = tuple(dict.fromkeys(current.typologies + published.typologies))
        shape = {"columns": columns, "key": key, "typologies": typologies}
        restored = current.model_copy(update=shape | current.storage_for(columns, key=key))
        release.datasets.append(restored)
        lost = [name for name in published.columns if name in added or changes.get(name, name) is None or not present]
        release.risks += (
            f"Version {version} uses {published.code}, which {each}." for each in risks(release, published, lost)
        )
        if published.code in targets and current.typologies and not published.typologies:
            release.obstacles.append(
                f"Version {version} writes {published.code} as a whole, and it has typologies now. "
                "Restore the old code in development, give it a typology and publish that."
            )
    return release


def names_to_restore(release: Release, current: DatasetSpec, changes: dict[str, str | None]) -> dict[str, str]:
    """Map each renamed column's current name to its name in the restored version."""
    back = {present: name for name, present in changes.items() if present and present in current.columns}
    staying = {name.casefold() for name in current.columns if name not in back}
    for present, name in back.items():
        if name.casefold() in staying:
            release.obstacles.append(
                f"The column {name} of {current.code} has been renamed to {present} since version {release.restored}, "
                f"and another column is called {name} now. Rename or drop that one in development and publish it first."
            )
            return {}
    return back


def risks(release: Release, published: DatasetSpec, lost: list[str]) -> Iterator[str]:
    """Describe how the release's last dataset differs from the one that the version was published with."""
    restored = release.datasets[-1]
    for name, kind in published.columns.items():
        if restored.columns.get(name, kind) != kind:
            yield f"keeps {name} as {restored.columns[name]} and not as {kind}"
        if name in lost and reads_column(release.documents, published.code, name):
            yield f"has lost the values of {name} since, and it reads that column"
    if cause := selects_new_column(published, restored, release.documents):
        yield cause
