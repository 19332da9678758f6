"""Publishing a DTP, and going back to an earlier version. Each is all or nothing, and takes its turn."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

from django.db.models import Max

from tasks.definition.catalog import Catalog
from tasks.definition.editing import editing
from tasks.definition.faults import Notice
from tasks.definition.freezing import freeze, referred, snapshots_by_code
from tasks.definition.review import review_activity, review_head
from tasks.definition.scope import Names
from tasks.models import Activity, Dtp, Version
from tasks.production.releases import Release, Renames
from tasks.production.schedules import follow_live_version
from workspaces import audit
from workspaces.changes import Change, changing
from workspaces.datasets import create_datasets, differences, save_dataset, spec_of
from workspaces.errors import Refusal
from workspaces.models import AuditEvent, Environment, User, Workspace
from workspaces.permissions import Action, require
from workspaces.spec import DatasetSpec
from workspaces.warehouse.catalog import compare_tables
from workspaces.warehouse.locks import OnWait
from workspaces.warehouse.names import Site

MAX_NOTE = 500


class Breaking(Refusal):
    """A change that needs an explicit confirmation."""

    def __init__(self, breakages: list[str]) -> None:
        super().__init__(
            f"This may break what runs in production. {' '.join(breakages)} "
            "To go ahead, pass --allow-breaking, and publish those next."
        )
        self.breakages = breakages


@dataclass(frozen=True)
class Consent:
    data_loss: bool = False
    breaking: bool = False
    renames: Renames = field(default_factory=dict)
    fingerprint: str | None = None
    """Of the release that was reviewed. None takes it as it is now."""


def require_dev_prod(workspace: Workspace) -> None:
    if not workspace.is_dev_prod:
        raise Refusal(
            f"{workspace} is a basic workspace: what is saved is what runs, so there is nothing to publish. "
            "An admin can make it Dev-Prod in its settings."
        )


def next_release(dtp: Dtp, renames: Renames | None = None) -> Release:
    """What is saved in development, with the DTPs that it calls and the datasets that they name."""
    require_dev_prod(dtp.workspace)
    snapshots = {code: snapshot.pk for code, snapshot in freeze(dtp).items()}
    dtps = dtp.workspace.dtps.filter(code__in=snapshots)
    rows = [*dtps.values_list("uses", flat=True), *Activity.objects.filter(dtp__in=dtps).values_list("uses", flat=True)]
    named = {code for uses in rows for kind in ("target", "reads") for code in referred(uses, kind)}
    datasets = dtp.workspace.datasets.filter(environment=Environment.DEV, code__in=named).order_by("code")
    release = Release(dtp, snapshots, [spec_of(dataset) for dataset in datasets], renames or {})
    check_renames(release)
    return release


def renamable(release: Release) -> dict[str, tuple[list[str], list[str]]]:
    """By dataset, the columns that production would lose and those that it would gain."""
    pairs = {new.code: (release.shapes[new.code].columns, new.columns) for new in release.reshaped}
    return {
        code: ([name for name in old if name not in new], [name for name in new if name not in old])
        for code, (old, new) in pairs.items()
    }


def check_renames(release: Release) -> None:
    for code, renames in release.renames.items():
        lost, gained = renamable(release).get(code, ([], []))
        for old, new in renames.items():
            if old not in lost or new not in gained:
                raise Refusal(
                    f"{code}.{old} cannot be renamed to {new}. Name a column that only production has, "
                    "and one that only development has."
                )
            gained.remove(new)


def warnings_of(release: Release) -> list[Notice]:
    """Of what is saved, as things stand today. They do not stop a publish."""
    # Whatever could change them leaves an audit event. A publish cannot.
    last_event = AuditEvent.objects.exclude(action="dtp.publish").aggregate(last=Max("id"))["last"]
    return list(review_all(release.dtp.workspace, tuple(release.snapshots.items()), last_event))


@lru_cache(maxsize=16)
def review_all(workspace: Workspace, snapshots: tuple[tuple[str, int], ...], last_event: int) -> list[Notice]:
    catalog, warnings = Catalog(workspace), []
    for outline in filter(None, (catalog.stored(code) for code, _ in snapshots)):
        names = Names(catalog, outline)
        warnings += review_head(names)[1]
        analyses = dict(catalog.rows[outline.head.code].activities.values_list("code", "analyses"))
        for code, activity in outline.activities.items():
            warnings += review_activity(names, activity, None, {}, analyses.get(code))[1]
    return warnings


def earlier_release(dtp: Dtp, version: Version) -> Release:
    """Its datasets get back what it needs, and keep every column, type and typology that they have now."""
    release = Release(dtp, version.snapshots, [])
    summaries = (each.summary for each in snapshots_by_code(version.snapshots).values())
    targets = {activity.get("target") for summary in summaries for activity in summary["activities"].values()}
    for then in map(DatasetSpec.model_validate, version.datasets):
        now = release.shapes.get(then.code, then)
        taken = {name.casefold() for name in now.columns}
        columns = now.columns | {name: kind for name, kind in then.columns.items() if name.casefold() not in taken}
        key = then.key if then.code in targets and set(then.key) <= columns.keys() else now.key
        typologies = tuple(dict.fromkeys(now.typologies + then.typologies))
        release.datasets.append(now.model_copy(update={"columns": columns, "key": key, "typologies": typologies}))
        if then.code in targets and now.typologies and not then.typologies:
            release.obstacles.append(
                f"Version {version} writes {then.code} as a whole, and it has typologies now. "
                "Restore the old code in development, give it a typology and publish that."
            )
    return release


def publish(
    actor: User, dtp: Dtp, note: str = "", consent: Consent = Consent(), on_wait: OnWait = None
) -> tuple[Version, Release]:
    """The live version afterwards, and what it changed. Where `release.is_live`, nothing was new."""
    require_dev_prod(dtp.workspace)
    if len(note) > MAX_NOTE or not note.isprintable():
        raise Refusal(f"The note is one line of at most {MAX_NOTE} characters.")
    with releasing(actor, dtp, lambda fresh: next_release(fresh, consent.renames), consent, on_wait) as release:
        if release.is_live and release.dtp.live_version:
            return release.dtp.live_version, release
        version = dtp.versions.create(
            number=(dtp.versions.aggregate(last=Max("number"))["last"] or 0) + 1,
            snapshots=release.snapshots,
            datasets=[spec.document() for spec in release.datasets],
            note=note,
            published_by=actor,
        )
        make_live(actor, dtp, version, "dtp.publish")
    return version, release


def go_back(actor: User, version: Version, consent: Consent = Consent(), on_wait: OnWait = None) -> Release:
    """Make this version the live one. What is saved in development stays."""
    with releasing(actor, version.dtp, lambda fresh: earlier_release(fresh, version), consent, on_wait) as release:
        make_live(actor, version.dtp, version, "dtp.go_back")
    return release


@contextmanager
def releasing(
    actor: User, dtp: Dtp, prepare: Callable[[Dtp], Release], consent: Consent, on_wait: OnWait
) -> Iterator[Release]:
    workspace, dtps = dtp.workspace, Dtp.objects.select_related("workspace", "live_version")
    require(actor, Action.ADMINISTER, workspace)
    seen = prepare(dtps.get(pk=dtp.pk))
    check(seen, consent, consent.fingerprint)
    purpose = f"the publishing of {dtp}"
    with changing(workspace, Environment.PROD, seen.datasets, purpose, on_wait) as change, editing(workspace):
        # Its turn may have been long in coming.
        release = prepare(dtps.get_permitted(actor, Action.VIEW, pk=dtp.pk))
        check(release, consent, seen.fingerprint)
        shape_production(change, actor, release, consent.data_loss)
        yield release


def shape_production(change: Change, actor: User, release: Release, allow_data_loss: bool) -> None:
    place = release.dtp.workspace, Environment.PROD
    if new := [spec for spec in release.datasets if spec.code not in release.shapes]:
        create_datasets(change, actor, *place, new, allow_data_loss)
    known = [spec for spec in release.datasets if spec.code in release.shapes]
    matches = compare_tables(change.owner, Site.of(*place), known)
    for spec in known:
        renames = release.renames.get(spec.code, {})
        if matches[spec.code] != [True, True] or differences(release.shapes[spec.code], spec, renames):
            save_dataset(change, actor, *place, spec, allow_data_loss, renames)


def check(release: Release, consent: Consent, fingerprint: str | None) -> None:
    if fingerprint not in (None, release.fingerprint):
        raise Refusal(f"{release.dtp} or its datasets have changed meanwhile. Look at the difference, and try again.")
    if release.problems:
        raise Refusal(f"{release.dtp} cannot go to production. {' '.join(release.problems)}")
    if release.breakages and not consent.breaking:
        raise Breaking(release.breakages)


def make_live(actor: User, dtp: Dtp, version: Version, action: str) -> None:
    dtp.live_version = version
    dtp.save(update_fields=["live_version"])
    follow_live_version(dtp)
    audit.record(actor, action, dtp, dtp.workspace, f"version {version}")
