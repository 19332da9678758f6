"""Giving production's datasets the names that a release needs: those of development, or of an earlier version."""

from collections.abc import Iterable, Mapping

from tasks.models import Version
from tasks.production.releases import Release, Renames
from tasks.production.triggers.renaming import follow_dataset
from workspaces.datasets.changes import Change
from workspaces.datasets.published_names import code_at, note_published_columns, pending_columns, ties_of
from workspaces.datasets.renaming import follow_column_references, rename_dataset
from workspaces.datasets.views import views_of, views_over, with_sources
from workspaces.models import Environment, User, Workspace


def with_renames(workspace: Workspace, used: Iterable[str]) -> tuple[set[str], dict[str, str], Renames]:
    """Return the datasets that a release needs, the new codes among them, and their renamed columns."""
    views, named = views_of(workspace.pk, Environment.DEV), set[str]()
    ties = [each for each in ties_of(workspace) if each.dataset.code != each.published.code or pending_columns(each)]
    live_views = views_of(workspace.pk, Environment.PROD).keys() if ties else set[str]()
    live = {*live_views, *(each.dataset.code for each in ties if each.published.view)}
    wanted, due = with_sources(views, used), ties[:0]
    while wanted != named:
        named = wanted
        # A new dataset may have taken the old code, and production's views must be rewritten with what they read.
        due = [each for each in ties if each.dataset.code in named or each.published.code in named]
        renamed = {each.dataset.code for each in due}
        wanted = with_sources(views, named | renamed | live.intersection(views_over(views, renamed)))
    new_codes = {each.published.code: each.dataset.code for each in due if each.published.code != each.dataset.code}
    return named, new_codes, {each.dataset.code: names for each in due if (names := pending_columns(each))}


def restore_codes(release: Release, version: Version) -> None:
    """Let the datasets that have been renamed since a version get their codes back."""
    used = {each["code"] for each in version.datasets}
    taken = set(release.dtp.workspace.datasets.filter(environment=Environment.PROD).values_list("code", flat=True))
    for names in ties_of(release.dtp.workspace):
        now, then = names.published.code, code_at(names, version.published_at)
        if then not in used and now not in used:
            # A version that was published for a called DTP repeats the names of an older one.
            then = min(used.intersection(names.former_codes) - taken, default=now)
        if then == now or then not in used:
            continue
        if then in taken:
            release.obstacles.append(
                f"The dataset {then} has been renamed to {now} since version {version}, and another dataset is called "
                f"{then} now. Rename that one in development and publish it first."
            )
        else:
            release.new_codes[now] = then


def rename_in_production(change: Change, actor: User, workspace: Workspace, new_codes: Mapping[str, str]) -> None:
    for old, new in new_codes.items():
        rename_dataset(change, actor, workspace.datasets.get(environment=Environment.PROD, code=old), new)
        follow_dataset(workspace, old, new)


def follow_columns(change: Change, workspace: Workspace, renames: Renames) -> None:
    """Call this before production's columns are renamed. The release's own rules replace what this rewrites."""
    for dataset in workspace.datasets.filter(environment=Environment.PROD, code__in=renames):
        note_published_columns(workspace, dataset.code, dataset.columns, renames[dataset.code])
        follow_column_references(change, dataset, renames[dataset.code])
