"""The page that shows a workspace's working days, and lets an admin choose them."""

import re
from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import path
from django.utils import timezone
from pydantic import ValidationError

from workspaces.calendars import CalendarSpec, calendar_document, read_day, save_calendar
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.utilities.working_days import WEEKEND, UnknownYear, WorkingDays, countries, subdivisions
from workspaces.web.access import Request, needs
from workspaces.web.months import month_of
from workspaces.web.navigation import SETTINGS, Link
from workspaces.web.responses import go, posted, refusals_in, show

TEMPLATE = "workspaces/calendar.html"


class DaysField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        widget = forms.Textarea({"rows": 4, "class": "mono", "placeholder": "yyyy-mm-dd"})
        super().__init__(required=False, widget=widget, **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        try:
            return [read_day(word).isoformat() for word in re.findall(r"[^\s,;]+", super().clean(value))]
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class CalendarForm(forms.Form):
    country = forms.ChoiceField(label="Holidays of", required=False, help_text="The country also gives the weekend.")
    subdivision = forms.ChoiceField(label="State or region", required=False)
    closed = DaysField(label="Closed days", help_text="Further days on which nobody works, one on each line.")
    open = DaysField(label="Open days", help_text="Weekend days and holidays on which people work.")
    revision = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: Any, workspace: Workspace) -> None:
        super().__init__(data, initial=calendar_document(workspace) | {"revision": workspace.revision})
        fields: dict[str, Any] = self.fields
        known, country = countries(), self["country"].value()
        regions = subdivisions(country) if country in known else {}
        fields["country"].choices = [("", "No country: Monday to Friday"), *known.items()]
        fields["subdivision"].choices = [("", "The whole country"), *regions.items()]

    def clean(self) -> None:
        try:
            if not self.errors:
                self.spec = CalendarSpec(**{name: self.cleaned_data[name] for name in CalendarSpec.model_fields})
        except ValidationError as error:
            raise forms.ValidationError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


@needs(Action.VIEW, Workspace, post=Action.ADMINISTER)
def edit_calendar(request: Request, workspace: Workspace) -> HttpResponse:
    """Show or save the calendar. A POST with `refresh` names a region to render again, and saves nothing."""
    form, region = CalendarForm(posted(request), workspace), request.POST.get("refresh")
    if region == "subdivision":
        return show(request, f"{TEMPLATE}#subdivision", {"field": form["subdivision"]})
    if form.is_valid():
        with refusals_in(form):
            save_calendar(request.user, workspace, form.spec, form.cleaned_data["revision"])
            return go(request, request.get_full_path(), message="Saved the calendar.")
        # The year below now shows the other version, so a second save may overwrite it.
        form.data = {**request.POST.dict(), "revision": workspace.revision}
    given = request.GET.get("year", "")
    year = int(given) if re.fullmatch(r"[1-9][0-9]{3}", given) else timezone.localdate().year
    return show(request, TEMPLATE, {"form": form, "year": year, **year_of(workspace.working_days, year)})


def year_of(calendar: WorkingDays, year: int) -> dict[str, Any]:
    first = timezone.localdate().replace(year, 1, 1)
    try:
        months = [month_of(first.replace(month=number), calendar) for number in range(1, 13)]
    except UnknownYear as refusal:
        return {"unknown": str(refusal)}
    days = [day for month in months for week in month.weeks for day in week if day]
    return {
        "months": months,
        "working": sum(not day.reason_off for day in days),
        "special": [day for day in days if day.reason_off not in ("", WEEKEND) or day.date in calendar.open],
    }


SETTINGS.append(Link("Calendar", "calendar_edit", "calendar-days", 30))

urlpatterns = [path("w/<slug:code>/calendar/", edit_calendar, name="calendar_edit")]
