from typing import Any

from django import forms

from variables.global_changes import Values, current_values
from variables.global_spec import MAX_DESCRIPTION, MAX_VALUE, GlobalSpec
from variables.models import GlobalVariable
from variables.spec import check_name
from variables.web.fields import SuggestingInput
from workspaces.web.forms import CodeField

SECRET = GlobalVariable.Kind.SECRET
LINE_BREAK_CHOICES = [("remove", "Remove it"), ("keep", "Keep it")]


def value_field(**options: Any) -> CodeField:
    widget = forms.Textarea({"rows": 2, "class": "mono", "autocomplete": "off", "spellcheck": "false"})
    return CodeField(required=False, max_length=MAX_VALUE, widget=widget, **options)


class GlobalForm(forms.Form):
    name = forms.CharField(max_length=32, help_text="Letters, digits and underscores. It cannot be changed later.")
    kind = forms.ChoiceField(choices=GlobalVariable.Kind.choices)
    value = value_field(help_text="A date expression looks like ${yyyy-MM-dd}. A secret is never shown again.")
    line_break = forms.ChoiceField(required=False, choices=LINE_BREAK_CHOICES, widget=forms.HiddenInput)
    has_dev_value = forms.BooleanField(required=False, label="Use another value in development")
    dev_value = value_field(label="Development value")
    controlled = forms.BooleanField(
        required=False, label="Permission control", help_text="Only accounts with a grant can use or see its value."
    )
    group = forms.CharField(required=False, max_length=64)
    owner = forms.CharField(widget=SuggestingInput)
    description = CodeField(required=False, max_length=MAX_DESCRIPTION, widget=forms.Textarea({"rows": 2}))
    revision = forms.IntegerField(widget=forms.HiddenInput, min_value=1)

    def __init__(self, data: Any, variable: GlobalVariable | None = None) -> None:
        super().__init__(data, initial=initial_of(variable) if variable else {})
        self.variable = variable
        # Permission control has its own dialog, which shows what would stop working.
        for name in ("name", "controlled") if variable else ("owner", "revision"):
            del self.fields[name]
        if variable and variable.is_secret:
            for name in ("value", "dev_value"):
                self.fields[name].help_text = "A secret is never shown again. Leave this empty to keep it."

    def clean_name(self) -> str:
        try:
            return check_name(self.cleaned_data["name"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean(self) -> None:
        cleaned, variable = self.cleaned_data, self.variable
        is_secret, was_secret = cleaned.get("kind") == SECRET, bool(variable and variable.is_secret)
        if is_secret and variable and not variable.controlled:
            self.add_error("kind", "Turn permission control on first, to see what would stop working.")
        if is_secret != was_secret and cleaned.get("value") == self.initial.get("value", ""):
            self.add_error("value", "Enter a new value." if variable else "Enter the secret's value.")
        if is_secret:
            self.check_line_breaks()
        if cleaned.get("dev_value") and not self.initial.get("has_dev_value"):
            cleaned["has_dev_value"] = True
        keeps_dev_value = is_secret and was_secret and self.initial["has_dev_value"]
        if (
            (is_secret or was_secret)
            and cleaned.get("has_dev_value")
            and not (cleaned.get("dev_value") or keeps_dev_value)
        ):
            self.add_error("dev_value", "Enter a development value, or clear the checkbox above.")

    def check_line_breaks(self) -> None:
        """Ask about a line break at the end of a secret. It often comes from copying, and nobody can see it later."""
        cleaned = self.cleaned_data
        names = [name for name in ("value", "dev_value") if cleaned.get(name, "").endswith("\n")]
        if names and not cleaned.get("line_break"):
            self.fields["line_break"].widget = forms.RadioSelect(choices=LINE_BREAK_CHOICES)
            self.add_error("line_break", "The secret ends with a line break. Choose whether that is part of it.")
        for name in names if cleaned.get("line_break") == "remove" else ():
            cleaned[name] = cleaned[name].rstrip("\n")

    def spec(self) -> GlobalSpec:
        """Return the form's data as a spec, which includes a value only if it was edited.

        An unedited value is unreliable: the browser rewrites line endings, and never receives a secret.
        """
        cleaned = self.cleaned_data
        fields: dict[str, Any] = {
            name: cleaned[name] for name in ("kind", "group", "description", "owner") if name in cleaned
        }
        resets_values = not self.variable or cleaned["kind"] != self.variable.kind
        # A new variable that is left blank has no value, so that nothing runs with an empty text by accident.
        if self.was_edited("value") if self.variable else cleaned["value"]:
            fields["value"] = cleaned["value"]
        if not cleaned["has_dev_value"]:
            fields["dev_value"] = None
        elif resets_values or self.was_edited("dev_value") or not self.initial["has_dev_value"]:
            fields["dev_value"] = cleaned["dev_value"]
        if cleaned.get("controlled"):
            fields["controlled"] = True
        return GlobalSpec(name=self.variable.name if self.variable else cleaned["name"], **fields)

    def was_edited(self, name: str) -> bool:
        return bool(self.cleaned_data[name] != self.initial[name].replace("\r\n", "\n").replace("\r", "\n"))


def initial_of(variable: GlobalVariable) -> dict[str, Any]:
    values = Values() if variable.is_secret else current_values(variable)
    newest = variable.history.order_by("pk").last()
    return {
        "kind": variable.kind,
        "value": values.value or "",
        "has_dev_value": bool(newest and newest.dev_value is not None),
        "dev_value": values.dev_value or "",
        "group": variable.group,
        "owner": variable.owner.username,
        "description": variable.description,
        "revision": variable.revision,
    }
