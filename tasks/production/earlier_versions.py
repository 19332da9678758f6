"""What production's datasets need, so that an earlier version can run on them again."""

from collections.abc import Iterator

from tasks.definition.freezing import snapshots_by_code
from tasks.models import Dtp, Version
from tasks.production.releases import Release, reads_column, selects_new_column
from workspaces.spec import DatasetSpec


def earlier_release(dtp: Dtp, version: Version) -> Release:
    """Its datasets get back what it needs, and keep every column, type and typology that they have now."""
    version = Version.objects.get(pk=version.pk)
    renames: dict[str, dict[str, str]] = {}
    release = Release(dtp, version.snapshots, [], renames, restored=version)
    summaries = (each.summary for each in snapshots_by_code(version.snapshots).values())
    targets = {activity.get("target") for summary in summaries for activity in summary["activities"].values()}
    for then in map(DatasetSpec.model_validate, version.datasets):
        present, changes = release.shapes.get(then.code), version.column_changes.get(then.code, {})
        now = present or then
        if present and (back := names_to_restore(release, present, changes)):
            renames[then.code], now = back, renamed(present, back)
        taken = {name.casefold() for name in now.columns}
        added = {name: kind for name, kind in then.columns.items() if name.casefold() not in taken}
        columns = now.columns | added
        key = then.key if then.code in targets and set(then.key) <= columns.keys() else now.key
        typologies = tuple(dict.fromkeys(now.typologies + then.typologies))
        restored = now.model_copy(update={"columns": columns, "key": key, "typologies": typologies})
        release.datasets.append(restored)
        lost = [name for name in then.columns if name in added or changes.get(name, name) is None or not present]
        release.risks += (f"Version {version} uses {then.code}, which {each}." for each in risks(release, then, lost))
        if then.code in targets and now.typologies and not then.typologies:
            release.obstacles.append(
                f"Version {version} writes {then.code} as a whole, and it has typologies now. "
                "Restore the old code in development, give it a typology and publish that."
            )
    return release


def names_to_restore(release: Release, now: DatasetSpec, changes: dict[str, str | None]) -> dict[str, str]:
    """From each renamed column's present name to the one that the version knows."""
    back = {present: name for name, present in changes.items() if present and present in now.columns}
    staying = {name.casefold() for name in now.columns if name not in back}
    for present, name in back.items():
        if name.casefold() in staying:
            release.obstacles.append(
                f"The column {name} of {now.code} has been renamed to {present} since version {release.restored}, and "
                f"another column is called {name} now. Rename or drop that one in development and publish it first."
            )
            return {}
    return back


def renamed(spec: DatasetSpec, names: dict[str, str]) -> DatasetSpec:
    columns = {names.get(name, name): kind for name, kind in spec.columns.items()}
    return spec.model_copy(update={"columns": columns, "key": tuple(names.get(name, name) for name in spec.key)})


def risks(release: Release, then: DatasetSpec, lost: list[str]) -> Iterator[str]:
    """How the dataset that was last added to the release differs from the one that the version was published with."""
    restored = release.datasets[-1]
    for name, kind in then.columns.items():
        if restored.columns.get(name, kind) != kind:
            yield f"keeps {name} as {restored.columns[name]} and not as {kind}"
        if name in lost and reads_column(release.documents, then.code, name):
            yield f"has lost the values of {name} since, and it reads that column"
    if cause := selects_new_column(then, restored, release.documents):
        yield cause
