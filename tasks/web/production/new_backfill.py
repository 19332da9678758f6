"""The form for a new backfill, with a preview of the runs that it would create."""

from contextlib import suppress
from datetime import date, timedelta
from itertools import islice
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse

from tasks.definition.freezing import Summary, snapshots_to_run, starts_of
from tasks.models import Backfill, Dtp
from tasks.production.backfills import BackfillRequest, future_warning, plan_backfill, start_backfill
from tasks.production.links import downstream_of
from tasks.production.look_back import borrowed_outputs, source_of
from tasks.web.runs.launch_form import LaunchForm
from variables.timetable import Timetable
from variables.web.fields import DayField
from workspaces.errors import Refusal
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.utilities.working_days import UnknownYear
from workspaces.web.access import Request, needs
from workspaces.web.responses import go, posted, show

TEMPLATE = "tasks/production/new_backfill.html"
LISTED_RUNS = 31
LISTED_OUTPUTS = 4
MAX_SUGGESTED_RUNS = 200
DAY = timedelta(days=1)


class BackfillForm(LaunchForm):
    first_day = DayField(label="From business date")
    last_day = DayField(label="To business date")
    every = forms.ChoiceField(label="One run for", choices=Backfill.Every.choices)
    downstream = forms.BooleanField(label="Also run the DTPs that wait for this one", required=False)
    future = forms.BooleanField(label="Run them now, on the rows as they are", required=False)

    def __init__(self, data: Any, summary: Summary, workspace: Workspace) -> None:
        super().__init__(data, summary, workspace.timezone, {}, is_debug=False)
        del self.fields["date"], self.fields["time"]
        every: Any = self.fields["every"]
        every.choices = [each for each in every.choices if summary["cron"] or each[0] != Backfill.Every.SLOT]
        first, last = self.now.business.date() - 6 * DAY, self.now.business.date()
        if schedule := starts_of(summary).get("schedule"):
            with suppress(UnknownYear):
                timetable = Timetable.of(schedule, workspace.timezone, workspace.working_days)
                first, last = suggested_range(timetable, first, last)
        self.initial.update(first_day=first, last_day=last, every=every.choices[0][0])

    def backfill(self, environment: str) -> BackfillRequest:
        chosen = self.chosen()
        return BackfillRequest(
            chosen["first_day"],
            chosen["last_day"],
            chosen["every"],
            environment,
            self.given(),
            chosen.get("only", ()),
            chosen.get("downstream", False),
            chosen.get("force", False),
        )


def suggested_range(timetable: Timetable, first: date, last: date) -> tuple[date, date]:
    """Return the range if it has a moderate number of slots, or else the latest earlier date that has any."""
    if 0 < len(list(islice(timetable.slots_of_date(first, last), MAX_SUGGESTED_RUNS + 1))) <= MAX_SUGGESTED_RUNS:
        return first, last
    for span in (7, 366, 13 * 366):
        if days := list(timetable.days(last - span * DAY, last)):
            return days[-1] - DAY, days[-1] - DAY
    return first, last


@needs(Action.RUN, Dtp)
def create_backfill(request: Request, dtp: Dtp) -> HttpResponse:
    """Show the form, or start the backfill if the POST has `start`.

    `refresh` names a region of the page to render again, and `add` selects an activity.
    """
    data, region = posted(request), request.POST.get("refresh")
    if "add" in request.POST:
        data = request.POST.copy()
        data.appendlist("only", request.POST["add"])
    form = BackfillForm(data, snapshots_to_run(dtp, request.environment)[dtp.code].summary, dtp.workspace)
    context = {"dtp": dtp, "form": form, "tab": "backfill_list"}
    if region == "activities":
        offered = form.offered(request.POST.get("find", "").strip())
        return show(request, "tasks/runs/launch.html#activities", {"offered": offered})
    try:
        if "start" in request.POST and form.is_valid():
            wanted = form.backfill(request.environment)
            if form.cleaned_data["future"] or not future_warning(plan_backfill(request.user, dtp, wanted)):
                return go(request, "backfill_detail", start_backfill(request.user, dtp, wanted).pk)
            context["refusal"] = "Nothing has started. Confirm the dates that have not ended, or shorten the range."
        if not form.errors:
            context |= preview(request, dtp, form.backfill(request.environment))
    except Refusal as refusal:
        context["refusal"] = str(refusal)
    if region:
        return show(request, f"{TEMPLATE}#preview", context, status=200)
    context |= {"offered": form.offered(""), "downstream": list(downstream_of(dtp, request.environment))}
    return show(request, TEMPLATE, context, partial="form", status=422 if data and "refusal" in context else None)


def preview(request: Request, dtp: Dtp, backfill: BackfillRequest) -> dict[str, Any]:
    runs = plan_backfill(request.user, dtp, backfill)
    borrowed = borrowed_outputs(next(run for run in runs if run.dtp_id == dtp.pk))
    page, listed = Paginator(runs, LISTED_RUNS).get_page(request.POST.get("page")), borrowed[:LISTED_OUTPUTS]
    return {
        "runs": page,
        "future": future_warning(runs),
        "rows": [(run, [(each, source_of(run, each)) for each in listed if run.dtp_id == dtp.pk]) for run in page],
        "borrowed": listed,
        "unlisted": len(borrowed) - len(listed),
        "upstreams": list(dict.fromkeys(each.activity for each in borrowed if each.dtp == dtp.code)),
        "with_dtps": backfill.downstream,
    }
