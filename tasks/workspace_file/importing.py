"""Creating or updating a workspace from its file, all or nothing, and finding out first what that would do."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from tasks.definition.catalog import Catalog
from tasks.definition.editing import editing
from tasks.definition.query_check import check_dtps
from tasks.workspace_file import applying, pruning, seeds
from tasks.workspace_file.column_effects import report_effects, reshapings
from tasks.workspace_file.conflicts import Guard, LostUpdates
from tasks.workspace_file.contents import Contents, after_renames, with_keys_emptied
from tasks.workspace_file.datasets import check_writers, dataset_specs, import_datasets, locating_views, unknown_columns
from tasks.workspace_file.differences import differences
from tasks.workspace_file.locating import Locator
from tasks.workspace_file.opening import open_content
from tasks.workspace_file.own_edits import note_entries
from tasks.workspace_file.private_rows import private_rows
from tasks.workspace_file.renames import Entry, due, every_code, import_renames, take_renames
from tasks.workspace_file.report import HasWarnings, Report
from tasks.workspace_file.schema import parse_file
from tasks.workspace_file.state import Item, State
from workspaces import audit
from workspaces.datasets.changes import Change, changing
from workspaces.datasets.dry_runs import dry_change
from workspaces.datasets.following import with_followers
from workspaces.datasets.losses import DataLoss
from workspaces.errors import NotFound, Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action, may
from workspaces.spec import DatasetSpec
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.locks import OnWait


class NotAsReviewed(Refusal):
    def __init__(self) -> None:
        super().__init__("The workspace or the file has changed since the review, so nothing was changed. Look again.")


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    strict: bool = False
    prune: bool = False
    overwrite: bool = False
    allow_data_loss: bool = False
    is_edit: bool = False
    """An import in the browser is a change like any other there, and never one of a series of commits."""
    fingerprint: str | None = None
    """That of the dry run which was reviewed. None accepts the workspace as it is now."""
    on_wait: OnWait = None
    """A change of columns waits for its turn among the runs. This receives the reason for waiting."""


def import_workspace(actor: User, source: Locator | str | bytes, **options: Any) -> Report:
    """Import a file or a folder with these Options, outside any transaction.

    A Refusal names the line and leaves everything unchanged. A dry run of a valid file raises none: its report has the
    refusal that the import would meet.
    """
    job = Import(actor, source if isinstance(source, Locator) else open_content(source), Options(**options))
    return job.rehearse() if job.options.dry_run else job.run()


@dataclass
class Outcome:
    report: Report
    after: State
    renames: list[Entry]
    """Those that were due."""
    replaced: set[Item]
    """The items that the import has changed, other than by following a rename."""


class Import:
    def __init__(self, actor: User, locator: Locator, options: Options) -> None:
        self.actor, self.locator, self.options = actor, locator, options
        self.renames = take_renames(locator)
        with locator.at():
            file = parse_file(locator.document)
        self.file = with_keys_emptied(file) if options.prune else file
        self.contents = Contents(self.file, self.renames)

    def run(self) -> Report:
        # A dry run waits for no run, and it finds a conflict before the loss of data that follows from it.
        is_in_doubt = self.options.strict or (not self.options.overwrite and self.guard(self.find_workspace()).at_risk)
        if is_in_doubt and isinstance(refusal := self.rehearse().refusal, LostUpdates | HasWarnings):
            raise refusal
        try:
            return with_followers(self.attempt)
        except DataLoss as loss:
            # The import stops at its first loss. A dry run finds all of them, and what they affect.
            report = self.rehearse()
            further = [each for each in report.losses if each not in loss.losses]
            loss.args = ("\n".join([str(loss), *further, *report.effects]),)
            raise

    def rehearse(self) -> Report:
        """Run the import on private copies and stand-ins."""
        workspace = self.find_workspace()
        guard, before = self.guard(workspace), Catalog(workspace).datasets if workspace else {}
        with dry_change(workspace) as change:
            with private_rows(workspace), locating_views(self.file, self.locator):
                outcome = self.apply(change, self.find_workspace(), guard)
                report = outcome.report
                change.finish(report.workspace)
                self.check_queries(report, change.owner)
                after = Catalog(report.workspace).datasets
            report.losses += pruning.lost_records(workspace, guard.pruned)
            for reshaping in reshapings(before, after, outcome.renames):
                report_effects(self.actor, change.owner, reshaping, report)
        report.dry_run, report.fingerprint = True, self.fingerprint(guard)
        report.differences = differences(guard.before, outcome.after, outcome.renames)
        report.refusal = self.refusal_of(report, guard)
        return report

    def refusal_of(self, report: Report, guard: Guard) -> Refusal | None:
        if report.conflicts and not self.options.overwrite:
            return LostUpdates(report.conflicts, guard.is_foreign)
        if report.warnings and self.options.strict:
            return HasWarnings(report.warnings)
        return DataLoss(report.losses) if report.losses and not self.options.allow_data_loss else None

    def attempt(self, followers: set[str]) -> Report:
        existing = self.find_workspace()
        touching = self.touching(existing, followers)
        # A user who may not change datasets must not be able to block runs by trying.
        touching = touching if self.may_edit(existing) else ()
        loaded = seeds.seeds_to_load(self.actor, existing, self.file)
        with (
            locating_views(self.file, self.locator),
            changing(existing, None, [*touching, *loaded], "an import", self.options.on_wait) as change,
        ):
            if existing:
                # The lock lasts until the commit, so of two imports the second sees what the first has done.
                with editing(existing) as catalog:
                    existing = catalog.workspace
            guard = self.guard(existing)
            if self.options.fingerprint is not None and self.options.fingerprint != self.fingerprint(guard):
                raise NotAsReviewed
            if not self.options.allow_data_loss and (losses := list(pruning.lost_records(existing, guard.pruned))):
                raise DataLoss(losses)
            outcome = self.apply(change, existing, guard)
            report, workspace = outcome.report, outcome.report.workspace
            if report.conflicts and not self.options.overwrite:
                raise LostUpdates(report.conflicts, guard.is_foreign)
            if not self.options.is_edit:
                guard.note_import(workspace, outcome.after, outcome.replaced, outcome.renames)
            note_entries(workspace, self.locator.digests)
            if report.changes:
                lines = [*report.changes, *(f"Overwritten: {each}" for each in report.conflicts)]
                audit.record(self.actor, "workspace.import", workspace, workspace, "\n".join(lines))
        # Only now do the tables have their new columns.
        self.check_queries(report)
        return report

    def touching(self, workspace: Workspace | None, followers: set[str]) -> Sequence[DatasetSpec | str]:
        """Return the datasets for which the import may need a turn."""
        codes = [entry.code for entry in self.file.datasets]
        if workspace and any(entry.kind != "dtp" for entry in due(workspace, self.renames)):
            # The entries can be compared with the stored datasets only after the renames.
            return [*every_code(workspace), *codes]
        pruned = set(every_code(workspace)).difference(codes) if workspace and self.options.prune else ()
        return [*dataset_specs(self.file, workspace, self.locator), *followers, *pruned]

    def apply(self, change: Change, existing: Workspace | None, guard: Guard) -> Outcome:
        actor, file, locator, allow_data_loss = self.actor, self.file, self.locator, self.options.allow_data_loss
        may_edit = self.may_edit(existing)
        report = applying.import_settings(change, actor, file, existing, locator)
        workspace = report.workspace
        renamed, report.warnings, renames = import_renames(change, actor, workspace, self.renames, locator)
        report.changes += renamed
        rows = {after_renames(Item("dataset", code), renames).code: text for code, text in guard.rows.items()}
        start = guard.read(workspace, rows) if renames else guard.before
        pruned = self.contents.lacking(start, actor.username) if self.options.prune else []
        with editing(workspace) as catalog:
            applying.import_globals(actor, file, report, locator)
            dataset_changes = import_datasets(change, actor, workspace, file, locator, allow_data_loss)
            report.changes += [line for lines in dataset_changes.values() for line in lines]
            catalog.drafts |= dict.fromkeys(pruning.codes_of("dtp", pruned))
            applying.import_definitions(actor, catalog, file, report, locator)
            report.changes += pruning.prune_definitions(actor, catalog, pruned)
            check_writers(catalog, file, dataset_changes, locator)
        if change.is_dry:
            rows = seeds.predict_seed_changes(change, actor, file, locator, report, rows)
        else:
            report.changes += seeds.import_seeds(change, actor, workspace, file, locator, allow_data_loss)
            rows = seeds.readable_rows(workspace, change.owner)
        if may_edit:
            applying.import_followers(change, actor, file, report, locator, allow_data_loss)
        report.changes += pruning.prune_datasets(change, actor, workspace, pruned, allow_data_loss)
        applying.import_people(actor, file, report, locator, pruned)
        after = guard.read(workspace, rows)
        replaced = after.changed_since(start) | {i for i in after.changed_since(guard.before) if i.kind == "workspace"}
        report.conflicts = guard.conflicts(replaced, renames)
        report.warnings += guard.ignored_removals(after)
        report.left_behind = [pruning.described(each, after) for each in self.contents.lacking(after, actor.username)]
        return Outcome(report, after, renames, replaced)

    def check_queries(self, report: Report, dry_run: Connection | None = None) -> None:
        codes = [dtp.code for dtp in self.file.dtps]
        report.warnings += unknown_columns(report.workspace, self.file, self.locator)
        report.warnings += map(self.locator.describe, check_dtps(report.workspace, codes, report.notices, dry_run))

    def find_workspace(self) -> Workspace | None:
        """Return the workspace, or None if the import will create it."""
        code = self.file.workspace
        found = Workspace.objects.permitted(self.actor, Action.VIEW).filter(code=code).first()
        if not found and not self.actor.is_superuser:
            with self.locator.at("workspace"):
                raise NotFound(f"There is no workspace {code}, and {self.actor} lacks permission to create one.")
        return found

    def may_edit(self, workspace: Workspace | None) -> bool:
        return not workspace or may(self.actor, Action.EDIT, workspace)

    def guard(self, workspace: Workspace | None) -> Guard:
        return Guard(self.actor, workspace, self.contents, self.options.prune, self.options.is_edit)

    def fingerprint(self, guard: Guard) -> str:
        reviewed = sorted(guard.before.digests.items()), self.locator.document, self.renames, self.options.prune
        return sha256(repr(reviewed).encode(errors="replace")).hexdigest()
