"""Filters for the templates of runs."""

from datetime import timedelta
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html_join

register = template.Library()


@register.filter
def elapsed(timed: Any) -> timedelta | None:
    """Of a run or a step: how long it took, or has taken so far."""
    if timed.started_at is None:
        return None
    length: timedelta = (timed.finished_at or timezone.now()) - timed.started_at
    return max(length, timedelta())


@register.filter
def numbered(code: str) -> str:
    return format_html_join("", '<div data-line="{}">{}</div>', enumerate(code.rstrip().split("\n"), 1))
