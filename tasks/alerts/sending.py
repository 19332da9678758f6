"""Emptying the outbox. A notice is sent at least once; its `id` lets the receiver drop a repeat."""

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
PAUSES = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 240, 720)]
KEPT = timedelta(days=30)
AT_ONCE = 8


def post(webhook: Webhook, payload: dict[str, Any]) -> str:
    """Gives what went wrong, or nothing. It never quotes the library, whose messages hold the URL."""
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
    """In rounds of one notice for each webhook. One that fails sits out the other rounds, so it holds up no others."""
    # Asked every two seconds, and nearly always in vain.
    if not fetch("select from tasks_delivery where due_at <= %s limit 1", [now]):
        return
    failing: set[int] = set()
    while due := list(oldest_due(now).exclude(webhook__in=failing)[:AT_ONCE]):
        claimed = [delivery for delivery in due if claim(delivery, now)]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            faults = list(pool.map(lambda each: post(each.webhook, {"id": each.pk, **each.payload}), claimed))
        for delivery, fault in zip(claimed, faults, strict=True):
            is_over = not fault or delivery.attempts >= len(PAUSES)
            Delivery.objects.filter(pk=delivery.pk).update(fault=fault, due_at=None if is_over else F("due_at"))
            failing |= {delivery.webhook_id} if fault else set()


def oldest_due(now: datetime) -> Any:
    return (
        Delivery.objects.filter(due_at__lte=now).select_related("webhook").order_by("webhook", "pk").distinct("webhook")
    )


def claim(delivery: Delivery, now: datetime) -> bool:
    """It sets the next attempt first, so a second scheduler leaves the notice alone, and a crash loses nothing."""
    pause = PAUSES[min(delivery.attempts, len(PAUSES) - 1)]
    unclaimed = Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts)
    return bool(unclaimed.update(attempts=delivery.attempts + 1, due_at=now + pause))


def forget_old(now: datetime) -> None:
    Delivery.objects.filter(due_at=None, created_at__lt=now - KEPT).delete()
