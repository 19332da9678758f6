"""Defining webhooks, which is for system administrators."""

from collections.abc import Collection
from urllib.parse import urlsplit

from django.db import IntegrityError, transaction

from tasks.models import Webhook
from workspaces import audit
from workspaces.errors import Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import require_system_administrator
from workspaces.utilities.secrets import encrypt


def host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and len(url.split()) == 1:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    except ValueError:
        pass
    raise Refusal("That is not a web address. Write it as https://chat.example.com/hooks/abc.")


@transaction.atomic
def save_webhook(actor: User, webhook: Webhook, name: str, url: str, workspaces: Collection[Workspace]) -> None:
    """Create or update a webhook. An empty URL keeps the stored one."""
    require_system_administrator(actor, "define webhooks")
    if url or not webhook.pk:
        webhook.host, webhook.url = host_of(url), encrypt(url)
    webhook.name = name
    try:
        webhook.save()
    except IntegrityError:
        raise Refusal(f"There is a webhook {name} already. Choose another name.") from None
    webhook.workspaces.set(workspaces)
    webhook.dtps.remove(*webhook.dtps.exclude(workspace__in=workspaces))
    webhook.deliveries.exclude(workspace__in=workspaces).exclude(due_at=None).delete()
    allowed = ", ".join(each.code for each in workspaces) or "no workspace"
    audit.record(actor, "webhook.save", webhook, detail=f"{webhook.host}, for {allowed}")


@transaction.atomic
def delete_webhook(actor: User, webhook: Webhook) -> None:
    require_system_administrator(actor, "delete webhooks")
    audit.record(actor, "webhook.delete", webhook)
    webhook.delete()
