"""The builder for the usual schedules, which also takes a cron expression. Deadlines use it too."""

import re
from calendar import day_name
from collections.abc import Mapping
from datetime import time
from typing import Any

from django import forms

from tasks.documents.errors import DefinitionError
from tasks.schema.starts import ScheduleSpec
from tasks.schema.validation import validated
from variables.timetable import position

WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]
INTERVALS = {f"*/{minutes} * * * *": f"{minutes} minutes" for minutes in (5, 10, 15, 30)} | {
    "0 * * * *": "hour",
    **{f"0 */{hours} * * *": f"{hours} hours" for hours in (2, 4, 6)},
}
REPEATS = {
    "never": "Never",
    "interval": "Several times a day",
    "day": "Every day",
    "week": "On days of the week",
    "working_day": "On a working day of each month",
    "month": "On a date of each month",
    "cron": "By a cron expression",
}
SHOWN_FOR = {
    "interval": "interval",
    "weekdays": "week",
    "working_day": "working_day",
    "day": "month",
    "cron": "cron",
    "at": "day week working_day month",
    "working_days": "interval day week cron",
}
"""For each field, the choices of `repeat` that use it."""
SIMPLE_CRON = re.compile(r"(?P<minute>\d\d?) (?P<hour>\d\d?) (?P<day>\*|L|[1-9]|1\d|2[0-8]) \* (?P<weekdays>\S+)")


class ScheduleForm(forms.Form):
    repeat = forms.ChoiceField(choices=REPEATS.items(), required=False, widget=forms.Select({"class": "variant"}))
    interval = forms.ChoiceField(label="Every", choices=INTERVALS.items(), required=False)
    weekdays = forms.MultipleChoiceField(
        label="Days", choices=zip(WEEKDAYS, day_name, strict=True), required=False, widget=forms.CheckboxSelectMultiple
    )
    working_day = forms.ChoiceField(
        choices=[(number, position(number).capitalize()) for number in (*range(1, 32), *range(-1, -32, -1))],
        required=False,
    )
    day = forms.ChoiceField(
        label="Date", choices=[*((number, position(number)) for number in range(1, 29)), ("L", "Last")], required=False
    )
    cron = forms.CharField(
        label="Cron expression",
        required=False,
        max_length=200,
        widget=forms.TextInput({"class": "mono", "autocomplete": "off", "placeholder": "30 2 * * *"}),
        help_text="Minute, hour, day, month and weekday.",
    )
    at = forms.TimeField(label="Time", required=False, widget=forms.TimeInput({"type": "time"}, format="%H:%M"))
    working_days = forms.BooleanField(label="Only on working days", required=False)
    revision = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: Any, saved: Mapping[str, Any] | None, revision: int, key: str = "schedule") -> None:
        # The deadline's dialog opens on the page that has the schedule's form.
        super().__init__(data, auto_id=f"{key}_%s", initial={"at": time(6), "revision": revision, **choices_for(saved)})
        self.saved, self.document = saved, saved

    def variants(self) -> list[tuple[forms.BoundField, str]]:
        return [(self[name], repeats) for name, repeats in SHOWN_FOR.items()]

    def clean(self) -> None:
        chosen = self.cleaned_data
        repeat = chosen.get("repeat") or ("cron" if chosen.get("cron") else "never")
        used = [name for name, repeats in SHOWN_FOR.items() if repeat in repeats.split()]
        for name in SHOWN_FOR:
            if name not in used:
                self.errors.pop(name, None)
            elif name != "working_days" and name not in self.errors and not chosen[name]:
                self.add_error(name, "This field is required.")
        if self.errors:
            return
        # A saved schedule keeps its spelling, so that saving it again changes nothing.
        if choices_for(self.saved) == {"repeat": repeat, **{name: chosen[name] for name in used if chosen[name]}}:
            return
        try:
            self.document = None if repeat == "never" else validated(ScheduleSpec, built(repeat, chosen)).document()
        except DefinitionError as error:
            self.add_error("cron" if repeat == "cron" else None, error.problem)


def built(repeat: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    at, days = chosen.get("at") or time(), {"working_days": chosen["working_days"]}
    match repeat:
        case "working_day":
            return {"working_day": chosen["working_day"], "at": f"{at:%H:%M}"}
        case "month":
            return {"cron": f"{at.minute} {at.hour} {chosen['day']} * *"}
        case "week":
            return {"cron": f"{at.minute} {at.hour} * * {','.join(chosen['weekdays'])}", **days}
        case "day":
            return {"cron": f"{at.minute} {at.hour} * * *", **days}
    return {"cron": " ".join(chosen[repeat].split()), **days}


def choices_for(schedule: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the builder's choices that give this schedule."""
    if not schedule:
        return {"repeat": "never"}
    if "working_day" in schedule:
        at = time.fromisoformat(schedule["at"])
        return {"repeat": "working_day", "working_day": str(schedule["working_day"]), "at": at}
    days = {"working_days": True} if schedule.get("working_days") else {}
    if "at" in schedule:
        return {"repeat": "day", "at": time.fromisoformat(schedule["at"]), **days}
    cron = " ".join(schedule["cron"].split())
    if cron in INTERVALS:
        return {"repeat": "interval", "interval": cron, **days}
    if found := SIMPLE_CRON.fullmatch(cron):
        at, weekdays = time(int(found["hour"]), int(found["minute"])), found["weekdays"].split(",")
        if found["day"] == found["weekdays"] == "*":
            return {"repeat": "day", "at": at, **days}
        if found["day"] == "*" and set(weekdays) <= set(WEEKDAYS):
            return {"repeat": "week", "weekdays": weekdays, "at": at, **days}
        if found["weekdays"] == "*" and not days:
            return {"repeat": "month", "day": found["day"], "at": at}
    return {"repeat": "cron", "cron": cron, **days}
