"""Choosing who is notified of a DTP's failures."""

from collections.abc import Collection

from django.db import transaction

from tasks.models import Dtp, Subscription, Webhook
from workspaces import audit
from workspaces.errors import Forbidden
from workspaces.models import User
from workspaces.permissions import Action, require


def set_subscribed(actor: User, dtp: Dtp, is_subscribed: bool) -> None:
    require(actor, Action.VIEW, dtp)
    if is_subscribed:
        Subscription.objects.get_or_create(dtp=dtp, user=actor)
    else:
        Subscription.objects.filter(dtp=dtp, user=actor).delete()


@transaction.atomic
def choose_webhooks(actor: User, dtp: Dtp, webhooks: Collection[Webhook]) -> None:
    require(actor, Action.EDIT, dtp)
    for webhook in set(webhooks) - set(dtp.workspace.webhooks.all()):
        raise Forbidden(f"{dtp.workspace} may not use the webhook {webhook}. Ask a system administrator.")
    if set(webhooks) != (before := set(dtp.webhooks.all())):
        dtp.webhooks.set(webhooks)
        detail = audit.change(*(", ".join(sorted(map(str, each))) for each in (before, webhooks)))
        audit.record(actor, "dtp.webhooks", dtp, dtp.workspace, detail)
