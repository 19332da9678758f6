"""Keeping each Schedule in step with its DTP and its workspace, and pausing it."""

from collections.abc import Mapping
from copy import copy
from datetime import datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db import transaction
from django.utils import timezone

from tasks.definition.freezing import Starts, lacking_defaults, snapshot_by_id, starts_of, used_names
from tasks.models import Activity, Deadline, Dtp, Run, Schedule
from tasks.production.deadlines import set_deadline
from tasks.production.triggers.changes import notice_changes
from tasks.production.triggers.following import set_triggers
from tasks.production.triggers.starting import PAUSED, drop, pending_events
from variables.access import HOW_TO_ASK, denied
from variables.dates import RunTimes
from workspaces import audit
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action, require

SECOND = timedelta(seconds=1)


def follow_save(actor: User, dtp: Dtp, **signal: object) -> None:
    """Update the schedule after a save in a basic workspace. In Dev-Prod, only publishing updates it."""
    if not dtp.workspace.is_dev_prod and follow(dtp, dtp.document):
        require_may_schedule(actor, dtp)


def require_may_schedule(actor: User, dtp: Dtp) -> None:
    """Raise if the actor may not use the DTP's globals, because a schedule runs as the production account.

    The actor's own activities do not count here: nobody can run them until their author has the permission.
    """
    names: set[str] = set()
    seen, wanted = set(), {dtp.code}
    while wanted:
        seen |= wanted
        activities = Activity.objects.filter(dtp__workspace=dtp.workspace_id, dtp__code__in=wanted)
        rows = list(activities.values_list("uses", "saved_by"))
        names.update(name for uses, author in rows if author != actor.pk for name in used_names(uses, "global"))
        wanted = {code for uses, _ in rows for code in used_names(uses, "call")} - seen
    if lacking := denied(actor, names):
        raise Forbidden(
            f"{actor} lacks permission to use {', '.join(lacking)}, so cannot schedule {dtp}. " + HOW_TO_ASK
        )


def follow_live_version(dtp: Dtp) -> None:
    if dtp.live_version:
        follow(dtp, live_head(dtp))


def live_head(dtp: Dtp) -> Starts:
    """Return the parameters, schedule, triggers and deadline that production follows."""
    if not (dtp.workspace.is_dev_prod and dtp.live_version):
        return dict(dtp.document)
    summary = snapshot_by_id(dtp.live_version.snapshots[dtp.code]).summary
    return {"parameters": summary["parameters"], **starts_of(summary)}


def follow(dtp: Dtp, head: Mapping[str, Any]) -> bool:
    """Follow a DTP's own document, and return whether it got new slots or triggers. A pause continues."""
    old = Schedule.objects.select_for_update().filter(dtp=dtp).first()
    has_new_triggers = set_triggers(dtp, head.get("triggers", ()))
    set_deadline(dtp, head.get("deadline"))
    if not head.get("triggers"):
        pending_events(dtp.pk).delete()
    if not (head.get("schedule") or head.get("triggers")):
        Schedule.objects.filter(dtp=dtp).delete()
        return False
    new = copy(old) if old else Schedule(dtp=dtp)
    if is_changed := new.follow(head.get("schedule"), dtp.workspace) or not old:
        restart(new, continuation(old, new) if old else timezone.now())
    else:
        Schedule.objects.filter(dtp=dtp).update(retry_at=None)
    return has_new_triggers or (is_changed and bool(new.cron))


def follow_settings(instance: Workspace, **signal: object) -> None:
    """Move the schedules and deadlines to the saved workspace's zone and calendar."""
    workspace = instance
    unchanged = {"timezone": workspace.timezone, "calendar": workspace.calendar_id}
    with transaction.atomic(savepoint=False):
        schedules = Schedule.objects.filter(dtp__workspace=workspace).exclude(**unchanged)
        for old in schedules.select_for_update(of=["self"]):
            if (new := copy(old)).move_to(workspace):
                restart(new, monthly_continuation(old, new) if new.working_day else continuation(old, new))
            else:
                new.save()
        deadlines = Deadline.objects.filter(dtp__workspace=workspace).exclude(**unchanged)
        for deadline in deadlines.select_for_update(of=["self"]):
            if deadline.move_to(workspace):
                deadline.next_at = deadline.timetable.next_slot(timezone.now())
            deadline.save()


def continuation(old: Schedule, new: Schedule) -> datetime:
    """Return the moment after which a changed schedule continues: now, or earlier if a date would be missed."""
    if not (old.next_at and new.cron):
        return timezone.now()
    now, day = timezone.now(), RunTimes.at(old.next_at, old.timezone).business.date()
    after = min(now, old.next_at - SECOND)
    # The date that was next in line still gets a run, even if its new slots have all passed.
    slots = list(new.timetable.slots_of_date(day)) if day < now.date() else []
    has_run = Run.objects.filter(dtp_id=old.pk, trigger=Run.Trigger.SCHEDULE, business_date=day)
    return slots[-1] - SECOND if slots and slots[-1] <= after and not has_run.exists() else after


def monthly_continuation(old: Schedule, new: Schedule) -> datetime:
    """Return the moment after which a monthly schedule continues, so that no month gets two runs or none."""
    if not old.next_at:
        return timezone.now()
    now, zone = timezone.now(), ZoneInfo(old.timezone)
    month = datetime.combine(old.next_at.astimezone(zone).date().replace(day=1), time(), ZoneInfo(new.timezone))
    this_month = datetime.combine(now.astimezone(zone).date().replace(day=1), time(), zone)
    has_run = Run.objects.filter(dtp_id=old.pk, trigger=Run.Trigger.SCHEDULE, scheduled_at__gte=this_month)
    return month - SECOND if month <= now or has_run.exists() else now


def restart(schedule: Schedule, after: datetime) -> None:
    """Continue with the first slot after `after`. A paused schedule has no next slot."""
    schedule.next_at = schedule.timetable.next_slot(after) if schedule.cron and not schedule.is_paused else None
    schedule.problem, schedule.retry_at = "", None
    schedule.save()


@transaction.atomic
def set_paused(actor: User, dtp: Dtp, paused: bool, now: datetime | None = None) -> Schedule:
    """Pause or resume the schedule and the triggers. Slots and events of a pause never run. Existing runs continue."""
    require(actor, Action.RUN, dtp)
    schedule = Schedule.objects.select_for_update().filter(dtp=dtp).first()
    if schedule is None:
        raise Refusal(f"{dtp} has no schedule or trigger{' in production' * dtp.workspace.is_dev_prod}.")
    if schedule.is_paused != paused:
        if not paused:
            require_may_resume(actor, dtp)
            notice_changes(dtp.pk)
            drop(pending_events(dtp.pk), PAUSED)
        schedule.is_paused = paused
        restart(schedule, now or timezone.now())
        audit.record(actor, "schedule.pause" if paused else "schedule.resume", dtp, dtp.workspace)
    return schedule


def require_may_resume(actor: User, dtp: Dtp) -> None:
    if not dtp.workspace.is_dev_prod:
        require_may_schedule(actor, dtp)
    for _, problem in lacking_defaults(live_head(dtp)):
        raise Refusal(problem)
