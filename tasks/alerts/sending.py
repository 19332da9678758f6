"""Sending the notices in the outbox. Each is sent at least once, and its `id` lets the receiver drop a repeat."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from typing import Any

import requests
from django.db.models import F

from tasks.models import Delivery, Webhook
from workspaces.errors import Refusal
from workspaces.utilities.prepared import fetch
from workspaces.utilities.secrets import decrypt

TIMEOUT_SECONDS = 10
RETRY_DELAYS = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 240, 720)]
DELIVERY_LIFETIME = timedelta(days=30)
MAX_PARALLEL = 8


def post(webhook: Webhook, payload: dict[str, Any]) -> str:
    """Post a notice, and return an error message or "". Library messages are not quoted, as they contain the URL."""
    try:
        url = decrypt(webhook.url)
        with requests.post(url, json=payload, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True) as answer:
            status = answer.status_code
    except Refusal as refusal:
        return str(refusal)
    except requests.Timeout:
        return f"It did not answer within {TIMEOUT_SECONDS} s."
    except requests.exceptions.SSLError:
        return "No secure connection could be made. Check its certificate."
    except (requests.RequestException, ValueError):
        return "It could not be reached."
    if 300 <= status < 400:
        return f"It answered {status}, and redirects are not followed. Give the final address."
    return "" if status < 300 else f"It answered {status}."


def send_due(now: datetime) -> None:
    """Send due notices in rounds of one per webhook. A failing webhook is skipped in later rounds."""
    # This runs every two seconds and usually finds nothing, so start with a cheap query.
    if not fetch("select from tasks_delivery where due_at <= %s limit 1", [now]):
        return
    failing: set[int] = set()
    while due := list(oldest_due(now).exclude(webhook__in=failing)[:MAX_PARALLEL]):
        reserved = [delivery for delivery in due if reserve(delivery, now)]
        with ThreadPoolExecutor(MAX_PARALLEL) as pool:
            errors = list(pool.map(lambda each: post(each.webhook, {"id": each.pk, **each.payload}), reserved))
        for delivery, error in zip(reserved, errors, strict=True):
            is_over = not error or delivery.attempts >= len(RETRY_DELAYS)
            Delivery.objects.filter(pk=delivery.pk).update(fault=error, due_at=None if is_over else F("due_at"))
            failing |= {delivery.webhook_id} if error else set()


def oldest_due(now: datetime) -> Any:
    return (
        Delivery.objects.filter(due_at__lte=now).select_related("webhook").order_by("webhook", "pk").distinct("webhook")
    )


def reserve(delivery: Delivery, now: datetime) -> bool:
    """Schedule the next attempt before sending, so that other schedulers skip the notice and a crash loses nothing."""
    pause = RETRY_DELAYS[min(delivery.attempts, len(RETRY_DELAYS) - 1)]
    unreserved = Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts)
    return bool(unreserved.update(attempts=delivery.attempts + 1, due_at=now + pause))


def forget_old(now: datetime) -> None:
    Delivery.objects.filter(due_at=None, created_at__lt=now - DELIVERY_LIFETIME).delete()
