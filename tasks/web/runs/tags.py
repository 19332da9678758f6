"""Filters for the templates of runs."""

from datetime import datetime, timedelta
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html_join

from tasks.operations.check import rows_found
from tasks.web.runs.axis import length_of

register = template.Library()
register.filter(rows_found)


@register.filter
def elapsed(timed: Any, latest_start: datetime | None = None) -> timedelta | None:
    """Return how long a run or a step took, or has taken so far."""
    if timed.started_at is None:
        return None
    return length_of(timed.started_at, timed.finished_at or timezone.now(), latest_start)


@register.filter
def numbered(code: str) -> str:
    return format_html_join("", '<div data-line="{}">{}</div>', enumerate(code.rstrip().split("\n"), 1))
