"""Make what is saved in development the version that production runs."""

from argparse import ArgumentParser
from collections import defaultdict
from typing import Any, get_args

from tasks.management.following import printable
from tasks.management.launch_options import add_dtp, dtp_of
from tasks.production.earlier_versions import earlier_release
from tasks.production.publish_requests import ask_to_publish, decline, request_of
from tasks.production.publishing import Consent, check, go_back, next_release, publish, version_of, warnings_of
from tasks.production.queued_runs import Choice
from tasks.production.release_tests import require_passing_tests
from tasks.production.releases import Release, Renames
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand, actor_of, add_actor
from workspaces.permissions import Action, may
from workspaces.utilities.phrases import counted, listed


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        add_dtp(parser)
        add_actor(parser)
        parser.add_argument("--note", default="", help="what is new in this version")
        instead = parser.add_mutually_exclusive_group()
        instead.add_argument("--dry-run", action="store_true", help="check and test it, and show the difference")
        instead.add_argument("--ask", action="store_true", help="ask an admin to publish it")
        instead.add_argument("--decline", action="store_true", help="withdraw or reject the open request")
        parser.add_argument("--back-to", type=int, metavar="VERSION", help="make an earlier version live instead")
        parser.add_argument(
            "--rename", action="append", default=[], metavar="DATASET.OLD=NEW", help="keep a renamed column's values"
        )
        parser.add_argument("--allow-data-loss", action="store_true", help="drop or convert production's values")
        parser.add_argument(
            "--allow-breaking", action="store_true", help="publish even if other live versions may fail"
        )
        parser.add_argument("--with-callers", action="store_true", help="also update the live DTPs that call it")
        parser.add_argument(
            "--queued-runs", choices=get_args(Choice), help="with --back-to: for the withdrawn version's queued runs"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        dtp, number = dtp_of(options, actor), options["back_to"]
        if options["decline"]:
            self.stdout.write(decline(actor, request_of(dtp), options["note"]))
            return
        consent = Consent(
            options["allow_data_loss"],
            options["allow_breaking"],
            renames_of(options["rename"]),
            callers=options["with_callers"],
            queued_runs=options["queued_runs"],
        )
        if number is None and consent.queued_runs:
            raise Refusal("--queued-runs needs --back-to. After a publish, queued runs keep their version.")
        if number is not None and consent.renames:
            raise Refusal("Going back undoes renames automatically. Leave --rename out.")
        version = None if number is None else version_of(dtp, number)
        if options["ask"]:
            release = earlier_release(dtp, version) if version else next_release(dtp)
            asked = ask_to_publish(actor, release, options["note"], consent.callers)
            self.describe(release)
            self.stdout.write(f"Asked an admin to {asked}.")
            return
        if options["dry_run"]:
            release = earlier_release(dtp, version) if version else next_release(dtp, consent.renames)
            self.describe(release, in_full=True)
            check(release, consent, None)
            if not version and may(actor, Action.EDIT, dtp.workspace):
                self.report_tests(require_passing_tests(actor, release, consent.callers))
        elif version:
            self.describe(release := go_back(actor, version, consent, self.show_wait))
            if runs := listed(release.settled):
                self.stdout.write(f"{'Moved' if consent.queued_runs == 'move' else 'Cancelled'} queued runs: {runs}.")
            self.stdout.write(f"Production runs version {version} of {dtp} again.")
        else:
            version, release = publish(actor, dtp, options["note"], consent, self.show_wait)
            self.describe(release)
            if runs := listed(release.settled):
                self.stdout.write(f"Moved queued runs, because they use the old names: {runs}.")
            self.report_tests(release.passed_tests)
            outcome = "Nothing is new: production runs" if release.is_live else "Published"
            self.stdout.write(f"{outcome} version {version} of {dtp}.")
        if callers := listed([each.dtp.code for each in release.callers]):
            if not consent.callers:
                advice = "Add --with-callers to publish them too."
                self.stdout.write(f"These callers still run other code of {dtp}: {callers}. {advice}")
            else:
                self.stdout.write(f"{'Would publish' if options['dry_run'] else 'Published'} its callers: {callers}.")
        for warning in warnings_of(next_release(dtp)) if number is None else ():
            self.stderr.write(printable(f"warning: {warning}"))

    def report_tests(self, passed: int) -> None:
        if passed:
            self.stdout.write(f"{counted(passed, 'test')} passed.")

    def describe(self, release: Release, in_full: bool = False) -> None:
        lines = []
        for change in release.changes + release.view_changes:
            lines += [f"{change.kind:<8} {change.code}", *(change.lines() if in_full else ())]
        for line in [*lines, *release.dataset_changes]:
            self.stdout.write(printable(line))


def renames_of(written: list[str]) -> Renames:
    renames: dict[str, dict[str, str]] = defaultdict(dict)
    for each in written:
        column, _, new = each.partition("=")
        dataset, _, old = column.partition(".")
        if not (old and new):
            raise Refusal(f"--rename {each} names no column. Write it as orders.amount=net_amount.")
        renames[dataset][old] = new
    return dict(renames)
