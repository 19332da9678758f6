"""The form for a run's business date, parameters and activities."""

from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any

from django import forms
from django.utils import timezone

from tasks.definition.freezing import Summary
from tasks.models import Run
from tasks.planning.order import sort_key
from tasks.runs.launching import Launch
from variables.dates import RunTimes
from variables.dtp_parameters import check_value, is_date
from variables.web.fields import DayField
from workspaces.errors import Refusal
from workspaces.web.forms import Suggestions

LISTED = 100
PREFIX = "parameter_"


class ParameterField(forms.CharField):
    """A field for a DTP parameter. Its cleaned value is None if the user did not change the default."""

    def __init__(self, name: str, spec: dict[str, Any]) -> None:
        self.name, self.default = name, spec.get("default")
        self.kind, self.choices = spec.get("type", "text"), spec.get("choices", ())
        self.may_be_empty = "" in self.choices if self.choices else self.kind == "text"
        # An <input> drops line breaks, and a date input accepts only the format 2026-03-31.
        initial = (self.default or "").replace("\n", "").replace("\r", "")
        if self.error_for(initial) or (
            self.kind == "date" and not self.choices and not (is_date(initial) and "-" in initial)
        ):
            initial = ""
        super().__init__(
            label=name, initial=initial, required=self.default is None, strip=False, widget=self.input(initial)
        )

    def input(self, initial: str) -> forms.Widget:
        if self.choices:
            blank = [] if initial or self.may_be_empty else [("", "Choose…" if self.default is None else "Default")]
            return forms.Select(choices=[*blank, *((each, each) for each in self.choices)])
        if self.kind == "date":
            return forms.TextInput({"type": "date"})
        return forms.TextInput({"autocomplete": "off", "inputmode": "decimal" if self.kind == "number" else "text"})

    def error_for(self, text: str) -> str:
        try:
            check_value(self.name, text, self.kind, self.choices)
        except Refusal as refusal:
            return str(refusal)
        return ""

    def clean(self, value: Any) -> str | None:
        text: str = super().clean(value)
        if value is None or text == self.initial or not (text or self.may_be_empty):
            return None
        if error := self.error_for(text):
            raise forms.ValidationError(error)
        return text


class LaunchForm(forms.Form):
    date = DayField(label="Business date")
    time = forms.TimeField(
        label="Scheduled time",
        required=False,
        widget=forms.TimeInput({"type": "time"}, format="%H:%M"),
        help_text="Optional. A time on the next day.",
    )
    only = forms.MultipleChoiceField(
        required=False, error_messages={"invalid_choice": "There is no activity %(value)s. Untick it."}
    )
    force = forms.BooleanField(label="Run every activity, even if its earlier result could be reused", required=False)

    def __init__(self, data: Any, summary: Summary, zone: str, initial: dict[str, Any], is_debug: bool) -> None:
        self.now = RunTimes.at(timezone.now(), zone)
        super().__init__(data, initial={"date": self.now.business.date(), **initial})
        self.activities, self.zone, self.is_debug = summary["activities"], zone, is_debug
        fields: dict[str, Any] = self.fields
        fields["date"].help_text = f"In the zone {zone}."
        fields["only"].valid_value = self.activities.__contains__
        fields |= {PREFIX + name: ParameterField(name, spec) for name, spec in summary["parameters"].items()}
        if is_debug:
            fields["stop_after"] = forms.CharField(
                required=False, widget=self.stop_input(), help_text="Activities later in the list do not run."
            )

    @cached_property
    def codes(self) -> list[str]:
        return sorted(self.activities, key=lambda code: sort_key(self.activities[code]["level"], code))

    def stop_input(self) -> forms.Widget:
        if len(self.codes) > LISTED:
            return Suggestions(lambda: self.codes)
        return forms.Select(choices=[("", "The last activity"), *zip(self.codes, self.codes, strict=True)])

    def parameters(self) -> list[forms.BoundField]:
        return [self[name] for name in self.fields if name.startswith(PREFIX)]

    def offered(self, text: str) -> dict[str, Any]:
        """Return the selected activities, and the first activities that match the text."""
        ticked = dict.fromkeys(self["only"].value() or ())
        matches = [code for code in self.codes if text.casefold() in code.casefold()]
        listed = matches[:LISTED]
        codes = [*(code for code in ticked if code not in listed), *listed]
        rows = [(code, self.activities.get(code), code in ticked) for code in codes]
        return {"rows": rows, "more": len(matches) - len(listed), "ticked": len(ticked)}

    def chosen(self) -> dict[str, Any]:
        return self.cleaned_data if self.is_bound else dict(self.initial)

    def given(self) -> dict[str, str]:
        cleaned = self.chosen().items()
        return {
            name.removeprefix(PREFIX): text for name, text in cleaned if name.startswith(PREFIX) and text is not None
        }

    def times(self) -> RunTimes:
        cleaned = self.chosen()
        day: date = cleaned.get("date") or self.now.business.date()
        whole_day = RunTimes.for_business_date(day, self.zone)
        earlier = self.initial
        if "scheduled_at" in earlier and (day, cleaned.get("time")) == (earlier["date"], earlier["time"]):
            # Keep the exact time: the field omits seconds, and is ambiguous when clocks go back.
            return RunTimes.at(earlier["scheduled_at"], self.zone)
        if cleaned.get("time") is not None:
            return RunTimes.at(datetime.combine(day + timedelta(days=1), cleaned["time"]), self.zone)
        is_usual = day == self.now.business.date()
        return RunTimes.at(self.now.scheduled.replace(microsecond=0), self.zone) if is_usual else whole_day

    def launch_request(self, environment: str) -> Launch:
        return Launch(
            environment,
            self.times(),
            self.given(),
            self.cleaned_data["only"],
            Run.Trigger.DEBUG if self.is_debug else Run.Trigger.MANUAL,
            self.cleaned_data.get("stop_after", ""),
            self.cleaned_data["force"],
        )
