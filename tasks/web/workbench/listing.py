"""The list of a DTP's activities, in run order."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.core.paginator import Paginator

from tasks.definition.catalog import Outline
from tasks.models import Activity, Dtp
from tasks.planning.order import list_order
from tasks.runs.todays_plan import plan_from, todays_inputs
from tasks.schema.spec import ActivitySpec, Description
from tasks.web.workbench.descriptions import DescriptionReader
from workspaces.errors import Refusal
from workspaces.web.access import Request

SHOWN = 100


@dataclass(frozen=True, slots=True)
class Line:
    pk: int
    code: str
    level: int
    description: Description
    target: str | None
    loop: str | None
    is_call: bool
    enabled: bool


def outline_of(dtp: Dtp) -> Outline:
    """Return the DTP's cached outline. Do not modify it, because requests share it."""
    return _outline(dtp.pk, last_change_id(dtp))


def lines_of(dtp: Dtp) -> list[Line]:
    return _lines(dtp.pk, last_change_id(dtp))


def last_change_id(dtp: Dtp) -> int | None:
    return dtp.changes.order_by("-number").values_list("pk", flat=True).first()


@lru_cache(maxsize=8)
def _outline(dtp_id: int, change_id: int | None) -> Outline:
    return Outline.stored(Dtp.objects.get(pk=dtp_id))


@lru_cache(maxsize=32)
def _lines(dtp_id: int, change_id: int | None) -> list[Line]:
    ids = dict(Activity.objects.filter(dtp_id=dtp_id).values_list("code", "pk"))
    return [
        Line(pk, each.code, each.level, each.description, each.target, each.loop, bool(each.call), each.enabled)
        for each in in_run_order(dtp_id, _outline(dtp_id, change_id))
        if (pk := ids.get(each.code))
    ]


def in_run_order(dtp_id: int, outline: Outline) -> list[ActivitySpec]:
    """Return the activities in run order. If data flow order cannot be planned, sort them by code."""
    if outline.head.order == "data_flow":
        dtp = Dtp.objects.select_related("workspace").get(pk=dtp_id)
        with suppress(Refusal):
            codes = plan_from(todays_inputs(dtp, dtp.workspace.editing_environment)).codes_in_order()
            return [outline.activities[code] for code in codes if code in outline.activities]
    return [each for entry in list_order(list(outline.activities.values())) for each in entry.members]


def listing(request: Request, lines: list[Line], read: DescriptionReader, selected: int | None) -> dict[str, Any]:
    """Return the list's context for the page in `?page=`, or else the page with the selected activity."""
    text = request.GET.get("q", "").strip().casefold()
    described = ((line, read(line.description)) for line in lines)
    found = [
        (line, description)
        for line, description in described
        if text in f"{line.code}\n{description}\n{line.target or ''}".casefold()
    ]
    position = next((index for index, (line, _) in enumerate(found) if line.pk == selected), 0)
    page = Paginator(found, SHOWN).get_page(request.GET.get("page") or position // SHOWN + 1)
    return {"page": page, "selected": selected, "has_activities": bool(lines)}
