"""The notice for a failed run. It omits the error text, which may quote rows and controlled values."""

from typing import Any

from django.conf import settings

from tasks.models import Delivery, Run, Webhook
from workspaces.models import User
from workspaces.permissions import Action, may

# Workers and fast-starting commands load no URL patterns.
RUN_PATH = "/runs/{}/"


def notify_of_failure(run: Run, **_: Any) -> None:
    if run.trigger != Run.Trigger.SCHEDULE:
        return
    from workspaces.accounts.notifications import notify

    payload = payload_of(run)
    subscribers = User.objects.filter(subscriptions__dtp=run.dtp_id)
    notify([user for user in subscribers if may(user, Action.VIEW, run)], payload["text"], RUN_PATH.format(run.pk))
    webhooks = Webhook.objects.filter(dtps=run.dtp_id, workspaces=run.workspace_id)
    Delivery.objects.bulk_create(
        Delivery(webhook=webhook, workspace_id=run.workspace_id, payload=payload) for webhook in webhooks
    )


def payload_of(run: Run) -> dict[str, Any]:
    from tasks.runs.report import cause_of, name_in_run

    dtp, step = next(iter(run.snapshots)), cause_of(run)
    activity = name_in_run(run, step) if step and step.code else None
    where = f" in {activity}" if activity else ""
    return {
        "event": "run.failed",
        "text": f"The scheduled run {run.pk} of {run.workspace.code}/{dtp} for {run.business_date} failed{where}.",
        "run": run.pk,
        "workspace": run.workspace.code,
        "dtp": dtp,
        "environment": run.environment,
        "business_date": run.business_date.isoformat(),
        "activity": activity,
        "url": settings.BASE_URL + RUN_PATH.format(run.pk),
    }
