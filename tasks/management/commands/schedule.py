"""Show when a DTP starts by itself and what its triggers wait for, or pause or resume it."""

from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from tasks.management.launch_options import add_dtp, dtp_of
from tasks.models import Dtp
from tasks.production.schedule_status import schedule_status
from tasks.production.schedules import set_paused
from workspaces.management.base import TierflowCommand, actor_of, add_actor
from workspaces.utilities.phrases import listed

STATES = {"none": "starts only by hand", "paused": "is paused", "blocked": "cannot start", "active": "is active"}


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        add_dtp(parser)
        add_actor(parser)
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--pause", action="store_true", help="pause its schedule and its triggers")
        choice.add_argument("--resume", action="store_true", help="end the pause")

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        dtp = dtp_of(options, actor)
        if options["pause"] or options["resume"]:
            set_paused(actor, dtp, options["pause"])
        self.stdout.write("\n".join(lines_about(dtp)))


def lines_about(dtp: Dtp) -> Iterator[str]:
    def upcoming(moment: datetime | None) -> str:
        return f" Next: {moment.astimezone(ZoneInfo(dtp.workspace.timezone)):%Y-%m-%d %H:%M}." if moment else ""

    status = schedule_status(dtp)
    yield f"{dtp} {STATES[status.state]}. {status.problem}".strip()
    if status.schedule:
        yield f"Schedule: {status.schedule}.{upcoming(status.next_slot)}"
    for trigger in status.triggers:
        yield f"Trigger: {trigger.text}. {trigger.problem}".strip()
        yield from (f"  {each.pattern}: {listed(each.files) or 'missing'}" for each in trigger.patterns)
    if status.deadline:
        yield f"Deadline: {status.deadline}.{upcoming(status.next_deadline)}"
