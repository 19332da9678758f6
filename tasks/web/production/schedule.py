"""The page that shows, edits and pauses a DTP's schedule."""

from itertools import islice
from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from tasks.definition.dtps import save_dtp
from tasks.models import Dtp, Run, Schedule
from tasks.production.backlog import backlog_of, cancel_backlog
from tasks.production.links import awaits_in
from tasks.production.schedules import set_paused
from tasks.runs.report import waiting_for
from tasks.schema.spec import check_cron
from variables.cron import describe_cron, slots_after
from variables.dates import RunTimes
from workspaces.errors import Refusal
from workspaces.models import Environment
from workspaces.permissions import Action
from workspaces.utilities.phrases import counted
from workspaces.web.access import Request, needs
from workspaces.web.responses import ask, go, posted, show

TEMPLATE = "tasks/production/schedule.html"
LISTED = 6


class ScheduleForm(forms.Form):
    cron = forms.CharField(
        label="Cron expression",
        required=False,
        max_length=200,
        widget=forms.TextInput({"class": "mono", "autocomplete": "off", "placeholder": "No schedule"}),
        help_text="Minute, hour, day, month and weekday. Leave it empty for no schedule.",
    )
    revision = forms.IntegerField(widget=forms.HiddenInput)

    def clean_cron(self) -> str:
        cron = " ".join(self.cleaned_data["cron"].split())
        try:
            return cron and check_cron(cron)
        except ValueError as error:
            raise forms.ValidationError(f"{error}") from None


@needs(Action.VIEW, Dtp, post=Action.EDIT)
def edit_schedule(request: Request, dtp: Dtp) -> HttpResponse:
    """Show or save the schedule. With `?cron=`, only explain that expression."""
    zone, saved = dtp.workspace.timezone, dtp.document.get("schedule", {}).get("cron", "")
    if "cron" in request.GET:
        return show(request, f"{TEMPLATE}#meaning", {"meaning": explain_cron(request.GET["cron"], zone)})
    form = ScheduleForm(posted(request), initial={"cron": saved, "revision": dtp.revision})
    if form.is_valid():
        cron = form.cleaned_data["cron"]
        document = dtp.document | {"schedule": {"cron": cron} if cron else None}
        try:
            save_dtp(request.user, dtp, document, form.cleaned_data["revision"])
            message = "Saved. Publish to change production." if dtp.workspace.is_dev_prod else "Saved."
            return go(request, "schedule_edit", dtp.pk, message=message)
        except Refusal as refusal:
            # The form gets the current revision, so a second save keeps the other changes to the DTP.
            form = ScheduleForm({"cron": cron, "revision": dtp.revision})
            form.add_error(None, str(refusal))
    schedule = Schedule.objects.filter(dtp=dtp).first()
    shown = (schedule.cron if schedule else "") if request.environment != dtp.workspace.editing_environment else saved
    context = {
        "dtp": dtp,
        "form": form,
        "saved": saved,
        "schedule": schedule,
        "words": schedule and describe_cron(schedule.cron),
        "meaning": {} if form.errors else explain_cron(shown, zone),
        "backlog": backlog_of(dtp).count(),
        **waits_of(dtp),
    }
    return show(request, TEMPLATE, context)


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


def explain_cron(text: str, zone: str) -> dict[str, Any]:
    form = ScheduleForm({"cron": text, "revision": 0})
    if not form.is_valid():
        return {"error": form.errors["cron"][0]}
    if not (cron := form.cleaned_data["cron"]):
        return {}
    slots = islice(slots_after(cron, zone, timezone.now()), LISTED)
    return {"words": describe_cron(cron), "slots": [RunTimes.at(slot, zone) for slot in slots]}


def waits_of(dtp: Dtp) -> dict[str, Any]:
    upstreams = dtp.workspace.dtps.filter(code__in=awaits_in(dtp.workspace, Environment.PROD).get(dtp.code, ()))
    held = dtp.runs.filter(state__in=Run.ACTIVE, is_held=True, trigger=Run.Trigger.SCHEDULE).order_by("pk")
    return {
        "upstreams": upstreams.select_related("schedule").order_by("code"),
        "held": [(run, waiting_for(run)) for run in held[:LISTED]],
        "held_count": held.count(),
    }
