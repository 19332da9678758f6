"""Keeping each Schedule in step with its DTP and its workspace, and pausing it."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from tasks.definition.freezing import snapshot_by_id, used_names
from tasks.models import Activity, Dtp, Run, Schedule
from variables.access import HOW_TO_ASK, denied
from variables.cron import slots_after, slots_of_date
from variables.dates import RunTimes
from workspaces import audit
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action, require

SECOND = timedelta(seconds=1)


def follow_save(actor: User, dtp: Dtp) -> None:
    """Update the schedule after a save in a basic workspace. In Dev-Prod, only publishing updates it."""
    if not dtp.workspace.is_dev_prod and set_cron(dtp, dtp.document.get("schedule", {}).get("cron")):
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
        set_cron(dtp, snapshot_by_id(dtp.live_version.snapshots[dtp.code]).summary["cron"])


def set_cron(dtp: Dtp, cron: str | None) -> bool:
    """Set the DTP's cron expression, and return whether it got new slots. A paused schedule stays paused."""
    schedule = Schedule.objects.select_for_update().filter(dtp=dtp).first()
    if schedule and cron is None:
        schedule.delete()
    elif schedule and cron == schedule.cron:
        Schedule.objects.filter(dtp=dtp).update(retry_at=None)
    elif cron:
        changed = Schedule(dtp=dtp, cron=cron, timezone=dtp.workspace.timezone)
        restart(changed, continuation(schedule, changed) if schedule else timezone.now())
        return True
    return False


def follow_zone(workspace: Workspace) -> None:
    with transaction.atomic(savepoint=False):
        moved = Schedule.objects.filter(dtp__workspace=workspace).exclude(timezone=workspace.timezone)
        for schedule in moved.select_for_update(of=["self"]):
            changed = Schedule(dtp_id=schedule.pk, cron=schedule.cron, timezone=workspace.timezone)
            restart(changed, continuation(schedule, changed))


def continuation(old: Schedule, new: Schedule) -> datetime | None:
    """Return the moment after which a changed schedule continues: now, or earlier if a date would be missed."""
    if old.next_at is None:
        return None
    now, day = timezone.now(), RunTimes.at(old.next_at, old.timezone).business.date()
    after = min(now, old.next_at - SECOND)
    # The date that was next in line still gets a run, even if its new slots have all passed.
    slots = list(slots_of_date(new.cron, new.timezone, day))
    has_run = Run.objects.filter(dtp_id=old.pk, trigger=Run.Trigger.SCHEDULE, business_date=day)
    return slots[-1] - SECOND if slots and slots[-1] <= after and not has_run.exists() else after


def restart(schedule: Schedule, after: datetime | None) -> None:
    """Continue with the first slot after `after`, or pause the schedule if that is None."""
    schedule.next_at = after and next(slots_after(schedule.cron, schedule.timezone, after))
    schedule.problem, schedule.retry_at = "", None
    schedule.save()


@transaction.atomic
def set_paused(actor: User, dtp: Dtp, paused: bool, now: datetime | None = None) -> Schedule:
    """Pause or resume the schedule. Slots during a pause are never run, and existing runs continue."""
    require(actor, Action.RUN, dtp)
    schedule = Schedule.objects.select_for_update().filter(dtp=dtp).first()
    if schedule is None:
        raise Refusal(f"{dtp} has no schedule{' in production' * dtp.workspace.is_dev_prod}.")
    if schedule.is_paused != paused:
        if not paused and not dtp.workspace.is_dev_prod:
            require_may_schedule(actor, dtp)
        restart(schedule, None if paused else now or timezone.now())
        audit.record(actor, "schedule.pause" if paused else "schedule.resume", dtp, dtp.workspace)
    return schedule
