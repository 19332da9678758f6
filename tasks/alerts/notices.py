"""The notices for failures, warnings and missed deadlines. They omit messages, which may quote controlled values."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings

from tasks.models import Delivery, Dtp, Run, Schedule, Step, Webhook
from workspaces.models import User
from workspaces.permissions import Action, may

# Workers and fast-starting commands load no URL patterns.
RUN_PATH = "/runs/{}/"


def notify_of_failure(run: Run, **_: Any) -> None:
    if run.is_unattended:
        from tasks.runs.report import cause_of

        tell_subscribers(run.dtp, payload_of(run, "run.failed", "failed", cause_of(run)), RUN_PATH.format(run.pk))


def notify_of_warnings(run: Run, has_warned: bool, **_: Any) -> None:
    if has_warned and run.is_unattended:
        warned = Step.objects.filter(pk__in=run.failed_checks.values("step"), superseded=False).order_by("pk").first()
        payload = payload_of(run, "run.warned", "succeeded with warnings", warned)
        tell_subscribers(run.dtp, payload, RUN_PATH.format(run.pk))


def notify_of_missed_deadline(dtp: Dtp, at: datetime, path: str) -> None:
    local = at.astimezone(ZoneInfo(dtp.workspace.timezone))
    paused = " It is paused." * Schedule.objects.filter(dtp=dtp, is_paused=True).exists()
    payload = {
        "event": "deadline.missed",
        "text": f"{dtp.workspace.code}/{dtp} has not succeeded by its deadline, {local:%Y-%m-%d %H:%M %Z}.{paused}",
        "workspace": dtp.workspace.code,
        "dtp": dtp.code,
        "deadline": local.isoformat(),
        "url": settings.BASE_URL + path,
    }
    tell_subscribers(dtp, payload, path)


def tell_subscribers(dtp: Dtp, payload: dict[str, Any], path: str) -> None:
    from workspaces.accounts.notifications import notify

    subscribers = User.objects.filter(subscriptions__dtp=dtp)
    notify([user for user in subscribers if may(user, Action.VIEW, dtp)], payload["text"], path)
    webhooks = Webhook.objects.filter(dtps=dtp, workspaces=dtp.workspace_id)
    Delivery.objects.bulk_create(
        Delivery(webhook=webhook, workspace_id=dtp.workspace_id, payload=payload) for webhook in webhooks
    )


def payload_of(run: Run, event: str, ending: str, step: Step | None) -> dict[str, Any]:
    from tasks.runs.report import name_in_run

    dtp = next(iter(run.snapshots))
    activity = name_in_run(run, step) if step and step.code else None
    where = f" in {activity}" if activity else ""
    kind = "triggered" if run.trigger == Run.Trigger.EVENT else "scheduled"
    return {
        "event": event,
        "text": f"The {kind} run {run.pk} of {run.workspace.code}/{dtp} for {run.business_date} {ending}{where}.",
        "run": run.pk,
        "workspace": run.workspace.code,
        "dtp": dtp,
        "environment": run.environment,
        "business_date": run.business_date.isoformat(),
        "activity": activity,
        "url": settings.BASE_URL + RUN_PATH.format(run.pk),
    }
