"""Deciding whether two runs do the same work: the same slot, with the same parameters."""

from collections.abc import Hashable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import islice

from tasks.definition.freezing import Summary, snapshot_by_id, starts_of
from tasks.models import Run
from variables.dates import RunTimes
from variables.timetable import Timetable
from workspaces.utilities.working_days import UnknownYear


def summary_of(run: Run) -> Summary:
    summary: Summary = snapshot_by_id(next(iter(run.snapshots.values()))).summary
    return summary


def timetable_of(run: Run) -> Timetable | None:
    schedule = starts_of(summary_of(run)).get("schedule")
    return Timetable.of(schedule, run.timezone, run.working_days) if schedule else None


def slot_keys(run: Run) -> set[Hashable]:
    """Return the run's keys. Two runs have the same slot and parameters exactly when they share a key."""
    work = run.dtp_id, run.environment, run.business_date, frozenset(overrides(run).items())
    moments = [run.scheduled_at.timestamp(), *([None] if covers_its_date(run) else [])]
    return {(*work, moment) for moment in moments}


def overrides(run: Run) -> dict[str, str]:
    """Return the parameters that the run was given, except those that equal their default."""
    declared = summary_of(run)["parameters"]
    return {name: text for name, text in run.parameters.items() if text != declared.get(name, {}).get("default")}


def has_several_slots(run: Run) -> bool:
    """Return whether the run's DTP is scheduled more than once for the run's business date."""
    return len(first_slots(timetable_of(run), run.business_date)) > 1


def covers_its_date(run: Run) -> bool:
    """Return whether the run is its date's only slot, or has no chosen time on a date with at most one slot."""
    slots = first_slots(timetable_of(run), run.business_date)
    midnight = RunTimes.for_business_date(run.business_date, run.timezone).scheduled.astimezone(UTC)
    is_for_now = abs(run.created_at - run.scheduled_at) < timedelta(minutes=1)
    return len(slots) <= 1 and (is_for_now or run.scheduled_at.astimezone(UTC) in (midnight, *slots))


@lru_cache(maxsize=256)
def first_slots(timetable: Timetable | None, day: date) -> tuple[datetime, ...]:
    """Return up to two slots of a business date, which is enough to distinguish one from several."""
    with suppress(UnknownYear):
        return tuple(islice(timetable.slots_of_date(day), 2)) if timetable else ()
    return ()
