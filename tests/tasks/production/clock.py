"""Schedules under an injected clock. It is set far ahead, so the installation's own scheduler finds nothing due."""

from datetime import datetime
from zoneinfo import ZoneInfo

from tasks.models import Schedule
from tasks.production.schedules import restart
from tasks.production.triggering import start_due


def at(text, zone="Europe/Berlin"):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone))


def schedules_of(*spaces):
    return Schedule.objects.filter(dtp__workspace__in=[space.workspace for space in spaces])


def tick(space, moment):
    """Start the due slots, and return the new runs."""
    before = list(space.workspace.runs.values_list("pk", flat=True))
    start_due(at(moment, space.workspace.timezone), schedules_of(space))
    return list(space.workspace.runs.exclude(pk__in=before).order_by("pk"))


def scheduled(space, cron, *activities, dtp="main", since="2046-03-01T00:00", **properties):
    space.define(*activities, dtp=dtp, schedule={"cron": cron}, **properties)
    restart(schedules_of(space).get(dtp__code=dtp), at(since, space.workspace.timezone))
    return space
