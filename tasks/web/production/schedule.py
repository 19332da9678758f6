"""The Schedule tab: a DTP's schedule with its calendar, its triggers, its deadline, and pausing."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from dateutil.relativedelta import relativedelta
from django import forms
from django.http import HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from tasks.definition.freezing import STARTS
from tasks.models import Dtp, Run, Schedule
from tasks.production.backlog import backlog_of, cancel_backlog
from tasks.production.links import awaits_in
from tasks.production.schedule_status import NO_SLOT, schedule_status
from tasks.production.schedules import live_head, set_paused
from tasks.runs.report import waiting_for
from tasks.web.production.schedule_form import ScheduleForm
from tasks.web.production.triggers import save_head, trigger_rows
from variables.dates import RunTimes
from variables.timetable import Timetable
from workspaces.errors import Refusal
from workspaces.models import Environment
from workspaces.permissions import Action
from workspaces.utilities.phrases import counted
from workspaces.utilities.working_days import UnknownYear
from workspaces.web.access import Request, needs
from workspaces.web.months import month_of
from workspaces.web.responses import ask, go, posted, show

TEMPLATE = "tasks/production/schedule.html"
LISTED = 6
MONTHS_SHOWN = 2
MAX_MONTHS_AHEAD = 120


@needs(Action.VIEW, Dtp, post=Action.EDIT)
def edit_schedule(request: Request, dtp: Dtp) -> HttpResponse:
    """Show or save the schedule. `?ahead=` renders only its meaning: that of the form's fields, if they are sent."""
    is_editing = request.environment == dtp.workspace.editing_environment
    live = live_head(dtp) if dtp.live_version or not dtp.workspace.is_dev_prod else {}
    shown = dtp.document if is_editing else live
    if "ahead" in request.GET:
        typed = ScheduleForm(request.GET if "revision" in request.GET else None, shown.get("schedule"), dtp.revision)
        errors = [f"{typed[name].label}: {each[0]}" for name, each in typed.errors.items() if name in typed.fields]
        meaning = {"error": errors[0]} if errors else meaning_of(dtp, typed.document, request.GET["ahead"])
        return show(request, f"{TEMPLATE}#meaning", {"dtp": dtp, "meaning": meaning})
    answer = edit_timetable(request, dtp, "schedule")
    if isinstance(answer, HttpResponse):
        return answer
    status, deadline = schedule_status(dtp), shown.get("deadline")
    context = {
        "dtp": dtp,
        "form": answer,
        "status": status,
        "is_editing": is_editing,
        "is_unpublished": any(dtp.document.get(key) != live.get(key) for key in STARTS),
        "triggers": trigger_rows(shown.get("triggers", ()), status.triggers),
        "events": dtp.events.select_related("run").order_by("-pk")[:LISTED],
        "deadline": deadline and Timetable.of(deadline, dtp.workspace.timezone),
        "is_deadline_live": deadline == live.get("deadline"),
        "has_subscribers": dtp.subscriptions.exists() or dtp.webhooks.exists(),
        "backlog": backlog_of(dtp).count(),
        **waits_of(dtp),
    }
    if not (request.htmx or answer.errors):
        context["meaning"] = meaning_of(dtp, shown.get("schedule"), "0")
    return show(request, TEMPLATE, context, partial="live")


@needs(Action.EDIT, Dtp)
def edit_deadline(request: Request, dtp: Dtp) -> HttpResponse:
    answer = edit_timetable(request, dtp, "deadline")
    return (
        answer
        if isinstance(answer, HttpResponse)
        else show(request, "tasks/production/deadline.html", {"form": answer})
    )


def edit_timetable(request: Request, dtp: Dtp, key: str) -> HttpResponse | ScheduleForm:
    """Save the posted schedule or deadline and return the redirect, or else return the form to show."""
    form = ScheduleForm(posted(request), dtp.document.get(key), dtp.revision, key)
    try:
        if form.is_valid():
            return save_head(request, dtp, {key: form.document}, form.cleaned_data["revision"])
    except Refusal as refusal:
        # The form gets the current revision, so a second save keeps the other changes to the DTP.
        data = request.POST.copy()
        data["revision"] = str(dtp.revision)
        form = ScheduleForm(data, dtp.document.get(key), dtp.revision, key)
        form.add_error(None, str(refusal))
    return form


@needs(Action.RUN, Dtp)
@require_POST
def pause_schedule(request: Request, dtp: Dtp) -> HttpResponse:
    schedule = set_paused(request.user, dtp, paused="resume" not in request.POST)
    page = f"{reverse('schedule_edit', args=[dtp.pk])}?env={request.environment}"
    return go(request, page, message="Paused." if schedule.is_paused else "Resumed.")


class BacklogForm(forms.Form):
    keep = forms.ChoiceField(
        label="What to skip",
        choices=[("latest", "All but the latest slot"), ("none", "All of them")],
        initial="latest",
        widget=forms.RadioSelect,
    )


@needs(Action.RUN, Dtp)
def skip_backlog(request: Request, dtp: Dtp) -> HttpResponse:
    form = BacklogForm(posted(request))
    if form.is_valid():
        cancelled = cancel_backlog(request.user, dtp, keep_latest=form.cleaned_data["keep"] == "latest")
        page = f"{reverse('schedule_edit', args=[dtp.pk])}?env={request.environment}"
        return go(request, page, message=f"Cancelled {counted(cancelled, 'run')}.")
    text = "The schedule continues with its next slot. You can backfill the cancelled slots later."
    return ask(request, form, f"Skip the backlog of {dtp}?", "Skip the runs", text=text, danger=True)


def meaning_of(dtp: Dtp, document: Mapping[str, Any] | None, months_ahead: str) -> dict[str, Any]:
    """Describe a schedule in words, by its next slots, and on a calendar."""
    if not document:
        return {}
    calendar, today = dtp.workspace.working_days, timezone.localdate()
    timetable = Timetable.of(document, dtp.workspace.timezone, calendar)
    paused = Schedule.objects.filter(dtp=dtp, is_paused=True).exclude(cron="").first()
    if paused and paused.timetable == timetable:
        return {"words": timetable, "is_paused": True}
    if not (slots := list(islice(timetable.upcoming(timezone.now()), LISTED))):
        return {"error": NO_SLOT}
    times = [RunTimes.at(slot, timetable.zone) for slot in slots]
    ahead = min(int(months_ahead[:4]), MAX_MONTHS_AHEAD) if months_ahead.isdecimal() else 0
    *firsts, end = (today + relativedelta(months=ahead + more, day=1) for more in range(MONTHS_SHOWN + 1))
    try:
        days = set(timetable.days(max(firsts[0], times[0].scheduled.date()), end - relativedelta(days=1)))
        months = [month_of(first, calendar, days) for first in firsts]
    except UnknownYear:
        months = []
    steps = {"earlier": str(ahead - MONTHS_SHOWN) if ahead >= MONTHS_SHOWN else "", "later": str(ahead + MONTHS_SHOWN)}
    return {"words": timetable, "slots": times, "months": months, "once_resumed": bool(paused), **steps}


def waits_of(dtp: Dtp) -> dict[str, Any]:
    upstreams = dtp.workspace.dtps.filter(code__in=awaits_in(dtp.workspace, Environment.PROD).get(dtp.code, ()))
    held = dtp.runs.filter(state__in=Run.ACTIVE, is_held=True, trigger=Run.Trigger.SCHEDULE).order_by("pk")
    return {
        "upstreams": upstreams.select_related("schedule").order_by("code"),
        "held": [(run, waiting_for(run)) for run in held[:LISTED]],
        "held_count": held.count(),
    }
