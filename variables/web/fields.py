"""Form fields for days, and for names that are suggested while typing."""

import re
from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path, reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from variables.access import managed_by, visible_globals
from variables.models import GlobalVariable
from variables.requests import MAX_AT_ONCE
from workspaces.accounts.members import GROUP_PREFIX, display_name
from workspaces.accounts.role_holders import active_people
from workspaces.web.access import Request, signed_in

SUGGESTIONS = 10
NAME = re.compile(r"[^\s,]+")


class SuggestingInput(forms.TextInput):
    """A text input that suggests names, as there are too many for a list of choices.

    The field must be named variables, person or owner.
    """

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        suggestion_attrs = {
            "list": f"{name}-suggestions",
            "autocomplete": "off",
            "spellcheck": "false",
            "hx-get": reverse("name_suggestions"),
            "hx-trigger": "input delay:150ms",
            "hx-target": "next datalist",
            "hx-swap": "innerHTML",
        }
        field = super().render(name, value, {**(attrs or {}), **suggestion_attrs}, renderer)
        return format_html('{}<datalist id="{}"></datalist>', field, suggestion_attrs["list"])


class VariablesField(forms.CharField):
    """A field for variable names, separated by commas or spaces. The form sets `queryset`."""

    widget = SuggestingInput
    queryset: QuerySet[GlobalVariable]

    def clean(self, value: Any) -> list[GlobalVariable]:
        names = set(NAME.findall(super().clean(value)))
        if not 0 < len(names) <= MAX_AT_ONCE:
            raise forms.ValidationError(f"Name 1 to {MAX_AT_ONCE} variables.")
        found = list(self.queryset.filter(name__in=names))
        if unknown := names - {variable.name for variable in found}:
            raise forms.ValidationError(f"There is no global variable {', '.join(sorted(unknown))}.")
        return found


class DayField(forms.DateField):
    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")


@signed_in
def suggest_names(request: Request) -> HttpResponse:
    if "variables" in request.GET:
        typed = request.GET["variables"]
        last = "".join(NAME.findall(typed)[-1:]) if NAME.fullmatch(typed[-1:]) else ""
        found = visible_globals(request.user).filter(controlled=True, name__icontains=last).order_by("name")
        options = [typed.removesuffix(last) + variable.name for variable in found[:SUGGESTIONS]]
    elif managed_by(request.user).exists():
        people = active_people().filter(username__icontains=request.GET.get("person") or request.GET.get("owner", ""))
        options = [person.username for person in people.order_by("username")[:SUGGESTIONS]]
        if "person" in request.GET:
            groups = Group.objects.filter(name__icontains=request.GET["person"].removeprefix(GROUP_PREFIX))
            options += map(display_name, groups.order_by("name")[:SUGGESTIONS])
    else:
        options = []
    return HttpResponse(format_html_join("", '<option value="{}"></option>', zip(options)))


urlpatterns = [path("globals/suggestions/", suggest_names, name="name_suggestions")]
