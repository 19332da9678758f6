"""Tags and filters that every template has."""

from collections.abc import ItemsView, Mapping
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from io import BytesIO
from zipfile import ZipFile

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince

register = template.Library()

ICON_START = (
    '<svg fill="none" viewBox="0 0 24 24" stroke-width="1.75" stroke="currentColor" aria-hidden="true" '
    'width="16" height="16" class="icon">'
)
STATE_ICONS = {
    "queued": "clock",
    "waiting": "pause-circle",
    "running": "arrow-path",
    "succeeded": "check-circle",
    "warned": "exclamation-triangle",
    "failed": "x-circle",
    "cancelled": "no-symbol",
    "skipped": "forward",
    "not_run": "minus-circle",
}


@register.simple_tag
@cache
def icon(name: str) -> str:
    drawing = _icons().read(f"outline/{name}.svg").decode().partition(">")[2].strip()
    return SafeString(ICON_START + drawing)


@cache
def _icons() -> ZipFile:
    """The package's own tag reads the archive's index again for each icon, which doubles the time of a first page."""
    return ZipFile(BytesIO((files("heroicons") / "heroicons.zip").read_bytes()))


@register.simple_tag
def state(name: str) -> str:
    return format_html('<span class="badge state {}">{}{}</span>', name, icon(STATE_ICONS[name]), _label(name))


@register.simple_tag
def state_icon(name: str) -> str:
    markup = '<span class="state {0}" role="img" aria-label="{1}" title="{1}">{2}</span>'
    return format_html(markup, name, _label(name), icon(STATE_ICONS[name]))


def _label(state: str) -> str:
    return "Succeeded with warnings" if state == "warned" else state.replace("_", " ").capitalize()


@register.filter
def items(mapping: Mapping[object, object] | None) -> ItemsView[object, object]:
    """Return a mapping's items. With `mapping.items`, a template would find a key named "items" first."""
    return (mapping or {}).items()


@register.filter
def duration(length: timedelta | float | None) -> str:
    if not isinstance(length, timedelta | float | int):
        return "–"
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@register.filter
def moment(at: datetime | None) -> str:
    return _time(at, f"{timezone.localtime(at):%Y-%m-%d %H:%M:%S}") if at else "–"


@register.filter
def ago(at: datetime | None) -> str:
    if not at:
        return "–"
    is_recent = timezone.now() - at < timedelta(minutes=1)
    return _time(at, "just now" if is_recent else f"{timesince(at, depth=1)} ago")


def _time(at: datetime, text: str) -> str:
    local = timezone.localtime(at)
    exact = f"{local:%Y-%m-%d %H:%M:%S} {timezone.get_current_timezone_name()}"
    return format_html('<time datetime="{}" title="{}">{}</time>', local.isoformat(timespec="seconds"), exact, text)
