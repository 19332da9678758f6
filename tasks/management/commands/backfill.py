"""Run a DTP for a range of business dates, oldest first, and wait."""

import sys
from argparse import ArgumentParser
from collections import deque
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import timezone

from tasks.management.following import RUN_FAILED, RunCommand
from tasks.management.launch_options import add_choices, add_dtp, dtp_of, parameters_of
from tasks.models import Backfill, Run
from tasks.production.backfills import BackfillRequest, future_warning, plan_backfill, start_backfill
from tasks.runs.waiting import with_reconnect
from workspaces.management.base import actor_of, add_actor, add_environment, parse_date_option
from workspaces.models import User

BATCH = 200


class Command(RunCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        for add in (add_dtp, add_choices, add_environment, add_actor):
            add(parser)
        parser.add_argument("--from", required=True, metavar="DAY", help="the first business date")
        parser.add_argument("--to", required=True, metavar="DAY", help="the last business date")
        parser.add_argument(
            "--every", choices=Backfill.Every.values, help="default: each slot of the schedule, or else each day"
        )
        parser.add_argument("--downstream", action="store_true", help="also run the DTPs that wait for this one")
        parser.add_argument("--dry-run", action="store_true", help="list the dates, and run nothing")
        parser.add_argument("--no-wait", action="store_true", help="return once the runs are queued")

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        dtp = dtp_of(options, actor)
        request = BackfillRequest(
            parse_date_option("--from", options["from"]),
            parse_date_option("--to", options["to"]),
            options["every"],
            options["env"],
            parameters_of(options),
            options["only"],
            options["downstream"],
            options["force"],
        )
        if request.last_day >= timezone.now().date() - timedelta(days=1):
            self.warn_of_future(plan_backfill(actor, dtp, request))
        if options["dry_run"]:
            self.stdout.write("\n".join(label(run, request.downstream) for run in plan_backfill(actor, dtp, request)))
            return
        backfill = start_backfill(actor, dtp, request)
        if options["no_wait"]:
            self.stdout.write(f"Backfill {backfill} is queued.")
            return
        try:
            self.follow_backfill(actor, backfill, request.downstream)
        except KeyboardInterrupt:
            self.stderr.write(f"Backfill {backfill} continues. Cancel it under Backfills of {dtp}.")
            raise

    def warn_of_future(self, runs: list[Run]) -> None:
        if warning := future_warning(runs):
            self.stderr.write(f"Warning: {warning}")

    def follow_backfill(self, reader: User, backfill: Backfill, with_dtps: bool) -> None:
        total = backfill.runs.count()
        for number, run in enumerate(self.ended_runs(backfill), 1):
            self.stdout.write(f"{number}/{total}  {label(run, with_dtps)}  run {run.pk} {run.state}")
            if run.state != Run.State.SUCCEEDED:
                self.show(reader, run, as_json=False)
                self.stderr.write(
                    f"Backfill {backfill} has stopped at {run.business_date}. `tierflow resume {run.pk}` continues "
                    "from there; add --current once you have fixed the code."
                    if run.state == Run.State.FAILED
                    else f"Backfill {backfill} was cancelled at {run.business_date}."
                )
                sys.exit(RUN_FAILED)
        self.stdout.write(f"Backfill {backfill} of {backfill.dtp}: succeeded.")

    def ended_runs(self, backfill: Backfill) -> Iterator[Run]:
        """Yield the runs in order as they end. Runs that end between two polls are fetched together."""
        pending = deque(backfill.runs.order_by("pk").values_list("pk", flat=True))
        while pending:
            self.wait(Run(pk=pending[0]), quietly=False)
            some = Run.objects.filter(pk__in=list(islice(pending, BATCH))).exclude(state__in=Run.ACTIVE)
            ended = with_reconnect(some.in_bulk)
            while pending and pending[0] in ended:
                yield ended[pending.popleft()]


def label(run: Run, with_dtp: bool) -> str:
    slot = run.scheduled_at.astimezone(ZoneInfo(run.timezone))
    words = [str(run.business_date), f"slot {slot:%H:%M}" if slot.hour or slot.minute else ""]
    return "  ".join(filter(None, [*words, next(iter(run.snapshots)) if with_dtp else ""]))
