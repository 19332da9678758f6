"""Publishing a DTP, and going back to an earlier version. Each is all or nothing, and takes its turn."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from operator import or_
from typing import Any

from django.db.models import Max, QuerySet

from tasks.definition.catalog import Catalog
from tasks.definition.editing import editing
from tasks.definition.freezing import freeze, used_names
from tasks.definition.review import review_activity, review_head
from tasks.definition.scope import Names
from tasks.documents.errors import DefinitionWarning
from tasks.models import Activity, Dtp, Run, Version
from tasks.production.column_changes import note_column_changes
from tasks.production.earlier_versions import earlier_release
from tasks.production.four_eyes import require_four_eyes
from tasks.production.publish_requests import check_note, fulfil
from tasks.production.queued_runs import Choice, cancel_or_move, holding_back, require_movable
from tasks.production.release_tests import require_passing_tests
from tasks.production.releases import Release, Renames
from tasks.production.renames import follow_columns, rename_in_production, with_renames
from tasks.production.schedules import follow_live_version
from tasks.production.seeds import publish_seeds
from workspaces import audit
from workspaces.datasets.changes import Change, changing
from workspaces.datasets.definitions import create_datasets, differences, save_dataset, spec_of
from workspaces.errors import NotFound, Refusal
from workspaces.models import AuditEvent, Environment, User, Workspace
from workspaces.permissions import Action, require
from workspaces.spec import DatasetSpec
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted
from workspaces.warehouse.catalog import compare_tables
from workspaces.warehouse.locks import OnWait
from workspaces.warehouse.names import Site


class Breaking(Refusal):
    """A change that needs an explicit confirmation."""

    def __init__(self, breakages: list[str]) -> None:
        super().__init__(
            f"This may break what runs in production. {' '.join(breakages)} "
            f"To continue, use {option('allow_breaking', True)}, and publish the affected DTPs next."
        )
        self.breakages = breakages


class RunsAreQueued(Refusal):
    """Going back requires a choice between cancelling and moving the queued runs."""

    def __init__(self, release: Release, count: int) -> None:
        super().__init__(
            f"Version {release.dtp.live_version} of {release.dtp} has {counted(count, 'queued run')}, which "
            f"would still run its code. Use {option('queued_runs', 'cancel')}, "
            f"or {option('queued_runs', 'move')} to run the restored code."
        )


@dataclass(frozen=True)
class Consent:
    data_loss: bool = False
    breaking: bool = False
    renames: Renames = field(default_factory=dict)
    fingerprint: str | None = None
    """The fingerprint of the release that was reviewed. None accepts the release as it is now."""
    callers: bool = False
    """Whether the live versions that call the DTP get its code too."""
    queued_runs: Choice | None = None
    """What to do with the withdrawn version's queued runs when going back."""


def require_dev_prod(workspace: Workspace) -> None:
    if not workspace.is_dev_prod:
        raise Refusal(
            f"{workspace} is a basic workspace: what is saved is what runs, so there is nothing to publish. "
            "An admin can make it Dev-Prod in its settings."
        )


def version_of(dtp: Dtp, number: int) -> Version:
    if version := dtp.versions.filter(number=number).first():
        return version
    raise NotFound(f"{dtp} has no version {number}.")


def next_release(dtp: Dtp, renames: Renames | None = None) -> Release:
    """Prepare a release of the DTP as saved in development, with the DTPs it calls and the datasets they use."""
    require_dev_prod(dtp.workspace)
    snapshots = {code: snapshot.pk for code, snapshot in freeze(dtp).items()}
    dtps = dtp.workspace.dtps.filter(code__in=snapshots)
    rows = [*dtps.values_list("uses", flat=True), *Activity.objects.filter(dtp__in=dtps).values_list("uses", flat=True)]
    named = {code for uses in rows for kind in ("target", "reads") for code in used_names(uses, kind)}
    edited = dtp.workspace.datasets.filter(environment=Environment.DEV).order_by("code")
    while True:
        named, new_codes, carried = with_renames(dtp.workspace, named)
        datasets = list(edited.filter(code__in=named))
        if not (referenced := {code for dataset in datasets for code in dataset.referenced} - named):
            break
        named |= referenced
    specs, chosen = [spec_of(dataset) for dataset in datasets], renames or {}
    merged = {code: {**chosen.get(code, {}), **carried.get(code, {})} for code in (*chosen, *carried)}
    release = Release(dtp, snapshots, specs, merged, new_codes=new_codes, carried=carried)
    check_renames(release, chosen)
    return release


def renamable(release: Release) -> dict[str, tuple[list[str], list[str]]]:
    """Return, by dataset, the columns that production would lose and those that it would gain."""
    pairs = {new.code: (release.shapes[new.code].columns, new.columns) for new in release.reshaped}
    return {
        code: (
            [name for name in old if name not in new and name not in release.carried.get(code, {})],
            [name for name in new if name not in old and name not in release.carried.get(code, {}).values()],
        )
        for code, (old, new) in pairs.items()
    }


def check_renames(release: Release, chosen: Renames) -> None:
    for code, renames in chosen.items():
        lost, gained = renamable(release).get(code, ([], []))
        for old, new in renames.items() - release.carried.get(code, {}).items():
            if old not in lost or new not in gained:
                raise Refusal(
                    f"{code}.{old} cannot be renamed to {new}. Name a column that only production has, "
                    "and one that only development has."
                )
            gained.remove(new)


def warnings_of(release: Release) -> list[DefinitionWarning]:
    """Return the current warnings of the saved definitions. They do not prevent publishing."""
    # The last audit event is the cache key: every action that can change warnings records one. Publishing changes none.
    last_event = AuditEvent.objects.exclude(action="dtp.publish").aggregate(last=Max("id"))["last"]
    return list(review_all(release.dtp.workspace, tuple(release.snapshots.items()), last_event))


@lru_cache(maxsize=16)
def review_all(
    workspace: Workspace, snapshots: tuple[tuple[str, int], ...], last_event: int
) -> list[DefinitionWarning]:
    catalog, warnings = Catalog(workspace), []
    for outline in filter(None, (catalog.stored(code) for code, _ in snapshots)):
        names = Names(catalog, outline)
        warnings += review_head(names)[1]
        analyses = dict(catalog.rows[outline.head.code].activities.values_list("code", "analyses"))
        for code, activity in outline.activities.items():
            warnings += review_activity(names, activity, None, {}, analyses.get(code))[1]
    return warnings


def publish(
    actor: User, dtp: Dtp, note: str = "", consent: Consent = Consent(), on_wait: OnWait = None
) -> tuple[Version, Release]:
    """Publish the DTP, and return the live version and the release. If `release.is_live`, nothing changed."""
    require_dev_prod(dtp.workspace)
    check_note(note)
    with releasing(actor, dtp, lambda fresh: next_release(fresh, consent.renames), consent, on_wait) as release:
        version = release.dtp.live_version
        if not (release.is_live and version):
            version = add_version(actor, dtp, release.snapshots, [spec.document() for spec in release.datasets], note)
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
    require_four_eyes(actor, seen, consent.callers)
    check(seen, consent, consent.fingerprint)
    # The second check below makes sure that the tested code is the code that goes live.
    passed_tests = 0 if seen.restored else require_passing_tests(actor, seen, consent.callers)
    purpose = f"the publishing of {dtp}"
    # Columns that swap their names leave the shape as it is.
    touching: list[DatasetSpec | str] = [*seen.datasets, *seen.renames, *seen.new_codes, *seen.new_codes.values()]
    touching += seen.seeds
    with ExitStack() as stack:
        if withdrawn := replacing_releases(seen, consent):
            stack.enter_context(holding_back(queued_runs_of(withdrawn)))
        change = stack.enter_context(changing(workspace, Environment.PROD, touching, purpose, on_wait))
        stack.enter_context(editing(workspace))
        # Prepare again, because things may have changed during the wait.
        release = prepare(dtps.get_permitted(actor, Action.VIEW, pk=dtp.pk))
        require_four_eyes(actor, release, consent.callers)
        check(release, consent, seen.fingerprint)
        if passed_tests:
            release.passed_tests = passed_tests
            audit.record(actor, "dtp.test", dtp, workspace, f"{counted(passed_tests, 'test')} passed before publishing")
        update_production_datasets(change, actor, release, consent.data_loss)
        yield release
        if consent.callers or not release.is_live:
            fulfil(actor, release)
        for caller in release.callers if consent.callers else ():
            publish_caller(actor, caller, release)
        if consent.queued_runs and (withdrawn := replacing_releases(release, consent)):
            # Waiting for readers must be over before the queue is locked.
            change.run_postponed()
            runs = queued_runs_of(withdrawn)
            release.settled = cancel_or_move(actor, runs, consent.queued_runs, "its version was withdrawn")
        elif not release.restored and (release.new_codes or any(release.renames.values())):
            follow_renames(change, actor, release, release.callers if consent.callers else [])


def follow_renames(change: Change, actor: User, release: Release, callers: list[Release]) -> None:
    """Move the queued runs to the new versions, because their code would look for the old names."""
    if (runs := queued_runs_of([release, *callers])).exists():
        for each in (release, *callers):
            require_movable(each.queued_runs, each.snapshots)
        change.run_postponed()
        release.settled = cancel_or_move(actor, runs, "move", "its version uses names that have changed")


def queued_runs_of(releases: list[Release]) -> QuerySet[Run]:
    return reduce(or_, (each.queued_runs for each in releases))


def replacing_releases(release: Release, consent: Consent) -> list[Release]:
    """Return the releases that replace a withdrawn version."""
    return [release, *(release.callers if consent.callers else ())] if release.restored else []


def add_version(
    actor: User, dtp: Dtp, snapshots: dict[str, int], datasets: list[dict[str, Any]], note: str, **fields: Any
) -> Version:
    number = (dtp.versions.aggregate(last=Max("number"))["last"] or 0) + 1
    version = dtp.versions.create(
        number=number, snapshots=snapshots, datasets=datasets, note=note, published_by=actor, **fields
    )
    make_live(actor, dtp, version, "dtp.publish")
    return version


def publish_caller(actor: User, caller: Release, called: Release) -> None:
    """Publish the caller's live version with the called DTP's new code. Edits to the caller stay in development."""
    live = caller.dtp.versions.get(pk=caller.dtp.live_version_id or 0)
    renewed = {spec.code: spec.document() for spec in called.datasets}
    datasets = list(({each["code"]: each for each in live.datasets} | renewed).values())
    changes = {code: each for code, each in live.column_changes.items() if code not in renewed}
    note = f"Version {live} with other code of {called.dtp}."
    add_version(actor, Dtp.objects.get(pk=caller.dtp.pk), caller.snapshots, datasets, note, column_changes=changes)


def update_production_datasets(change: Change, actor: User, release: Release, allow_data_loss: bool) -> None:
    place = release.dtp.workspace, Environment.PROD
    new = [spec for spec in release.datasets if spec.code not in release.shapes]
    rename_in_production(change, actor, release.dtp.workspace, release.new_codes)
    follow_columns(change, release.dtp.workspace, release.renames)
    if new:
        create_datasets(change, actor, *place, new, allow_data_loss)
    known = [spec for spec in release.datasets if spec.code in release.shapes]
    matches = compare_tables(change.owner, Site.of(*place), known)
    for spec in known:
        renames = release.renames.get(spec.code, {})
        if matches[spec.code] != [True, True] or differences(release.shapes[spec.code], spec, renames):
            save_dataset(change, actor, *place, spec, allow_data_loss, renames)
            note_column_changes(release.dtp.workspace, release.shapes[spec.code], spec, renames)
    publish_seeds(change, actor, release.dtp.workspace, release.seeds, allow_data_loss)


def check(release: Release, consent: Consent, fingerprint: str | None) -> None:
    if fingerprint not in (None, release.fingerprint):
        raise Refusal(f"{release.dtp} or its datasets have changed meanwhile. Look at the difference, and try again.")
    for each in [release, *(release.callers if consent.callers else ())]:
        if each.problems:
            raise Refusal(f"{each.dtp} cannot go to production. {' '.join(each.problems)}")
    if release.breakages and not consent.breaking:
        raise Breaking(release.breakages)
    for each in replacing_releases(release, consent):
        if consent.queued_runs == "move":
            require_movable(each.queued_runs, each.snapshots)
        elif not consent.queued_runs and (count := each.queued_runs.count()):
            raise RunsAreQueued(each, count)


def make_live(actor: User, dtp: Dtp, version: Version, action: str) -> None:
    dtp.live_version = version
    dtp.save(update_fields=["live_version"])
    follow_live_version(dtp)
    audit.record(actor, action, dtp, dtp.workspace, f"version {version}")
