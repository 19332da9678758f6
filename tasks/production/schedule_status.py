"""When production starts a DTP by itself, for pages, the API and commands."""

from dataclasses import dataclass
from datetime import datetime

from tasks.definition.freezing import lacking_defaults
from tasks.models import Deadline, Dtp, Schedule
from tasks.production.schedules import live_head
from tasks.production.triggers.status import TriggerStatus, trigger_statuses

NO_SLOT = "No further slot falls on a working day. Change the schedule, or the workspace's calendar."


@dataclass(frozen=True)
class ScheduleStatus:
    state: str
    """One of none, paused, blocked and active."""
    problem: str
    schedule: str | None
    next_slot: datetime | None
    triggers: list[TriggerStatus]
    deadline: str | None
    next_deadline: datetime | None


def schedule_status(dtp: Dtp) -> ScheduleStatus:
    schedule, deadline = Schedule.objects.filter(dtp=dtp).first(), Deadline.objects.filter(dtp=dtp).first()
    problem = problem_of(dtp, schedule) if schedule else ""
    return ScheduleStatus(
        "none" if not schedule else "paused" if schedule.is_paused else "blocked" if problem else "active",
        problem,
        str(schedule.timetable) if schedule and schedule.cron else None,
        schedule.next_at if schedule else None,
        trigger_statuses(dtp),
        str(deadline.timetable) if deadline else None,
        deadline.next_at if deadline else None,
    )


def problem_of(dtp: Dtp, schedule: Schedule) -> str:
    if schedule.problem:
        return f"{schedule.problem} Its slots and events are caught up afterwards."
    if schedule.cron and not schedule.next_at and not schedule.is_paused:
        return NO_SLOT
    # Earlier releases let such a schedule be saved.
    return next((problem for _, problem in lacking_defaults(live_head(dtp))), "")
