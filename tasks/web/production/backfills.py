"""The pages that list a DTP's backfills and show the calendar of one backfill."""

from calendar import Calendar
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.core.paginator import Paginator
from django.db import transaction
from django.db.models.functions import TruncMonth
from django.http import HttpResponse
from django.urls import reverse

from tasks.models import Backfill, Dtp, Run, Step
from tasks.production.backfill_resuming import resume_backfill
from tasks.production.backfills import cancel_backfill, counts_of, current_run, state_of
from tasks.runs.report import error_of, waiting_for
from tasks.runs.resuming import resume
from tasks.web.runs.actions import ResumeDialog
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import ask, go, page_of, show

MONTHS_SHOWN = 12


@dataclass
class Day:
    counts: Counter[str] = field(default_factory=Counter)
    run: int = 0
    """The id of the day's first run that has not succeeded, or else that has warned, or else of its last run."""
    has_warnings: bool = False

    @property
    def state(self) -> str:
        state = state_of(self.counts)
        return "warned" if self.has_warnings and state == Run.State.SUCCEEDED else state

    @property
    def label(self) -> str:
        return "succeeded with warnings" if self.state == "warned" else self.state


Week = list[tuple[int, Day | None]]
"""The days of a week with their numbers. A day of a neighbouring month has the number 0."""


@needs(Action.VIEW, Dtp)
def list_backfills(request: Request, dtp: Dtp) -> HttpResponse:
    backfills = dtp.backfills.filter(environment=request.environment).select_related("started_by").order_by("-pk")
    page = page_of(request, backfills)
    counts = counts_of(page)
    rows = [(backfill, progress_of(counts[backfill.pk])) for backfill in page]
    return show(request, "tasks/production/backfills.html", {"dtp": dtp, "page": page, "rows": rows})


@needs(Action.VIEW, Backfill)
def show_backfill(request: Request, backfill: Backfill) -> HttpResponse:
    current, counts = current_run(backfill), counts_of([backfill])[backfill.pk]
    months = Paginator(list(backfill.runs.dates("business_date", "month")), MONTHS_SHOWN)
    passed = sum(month < current.business_date.replace(day=1) for month in months.object_list) if current else 0
    page = months.get_page(request.GET.get("page") or passed // MONTHS_SHOWN + 1)
    context = {
        "dtp": backfill.dtp,
        "tab": "backfill_list",
        "switch_url": reverse("backfill_list", args=[backfill.dtp_id]),
        "backfill": backfill,
        "progress": progress_of(counts),
        "is_active": any(counts[state] for state in Run.ACTIVE),
        "is_stopped": counts[Run.State.FAILED] or counts[Run.State.CANCELLED],
        "current": current,
        "reason": current and (error_of(request.user, current) or waiting_for(current)),
        "page": page,
        "months": calendar_of(backfill, list(page)),
    }
    return show(request, "tasks/production/backfill.html", context, partial="live")


@needs(Action.RUN, Backfill)
def stop_backfill(request: Request, backfill: Backfill) -> HttpResponse:
    if request.method == "POST":
        cancel_backfill(request.user, backfill)
        return go(request, "backfill_detail", backfill.pk)
    text = (
        "The date that is running is stopped, and later dates do not run. Dates that have succeeded keep their results."
    )
    return ask(request, None, f"Cancel backfill {backfill}", "Cancel the backfill", text=text, danger=True)


@needs(Action.RUN, Backfill)
def continue_backfill(request: Request, backfill: Backfill) -> HttpResponse:
    def resume_as_chosen(is_current: bool, steps: list[Step], keep_results: bool) -> None:
        with transaction.atomic():
            if steps:
                resume(request.user, steps[0].run, is_current, steps)
            if not steps or backfill.runs.filter(state=Run.State.CANCELLED).exists():
                resume_backfill(request.user, backfill, is_current, keep_results)

    if (run := current_run(backfill)) is None:
        return go(request, "backfill_detail", backfill.pk, message="Every date has succeeded.")
    text = "The dates that have not succeeded run in order. A date that has succeeded with Run again counts as done."
    dialog = ResumeDialog(run, f"Resume backfill {backfill}", "Resume", text, resume_as_chosen)
    return dialog.respond(request, reverse("backfill_detail", args=[backfill.pk]))


def progress_of(counts: Counter[str]) -> dict[str, Any]:
    return {"state": state_of(counts), "done": counts[Run.State.SUCCEEDED], "total": counts.total()}


def calendar_of(backfill: Backfill, months: list[date]) -> list[tuple[date, list[Week]]]:
    days: dict[date, Day] = defaultdict(Day)
    shown = backfill.runs.alias(month=TruncMonth("business_date")).filter(month__in=months).order_by("pk")
    for pk, day, state, has_warnings in shown.values_list("pk", "business_date", "state", "has_warnings"):
        if days[day].state == Run.State.SUCCEEDED or (days[day].state == "warned" and state != Run.State.SUCCEEDED):
            days[day].run = pk
        days[day].has_warnings |= has_warnings
        days[day].counts[state] += 1
    return [(month, weeks_of(month, days)) for month in months]


def weeks_of(month: date, days: dict[date, Day]) -> list[Week]:
    weeks = Calendar().monthdayscalendar(month.year, month.month)
    return [[(number, days.get(month.replace(day=number)) if number else None) for number in week] for week in weeks]
