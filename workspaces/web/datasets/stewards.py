"""The tab that lists, adds and removes a dataset's stewards."""

from django import forms
from django.http import HttpResponse

from workspaces.accounts.members import all_display_names, display_name, find_member
from workspaces.accounts.stewards import change_stewards, stewards_of
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.datasets.viewing import show_tab
from workspaces.web.forms import Suggestions
from workspaces.web.responses import go, posted, refusals_in


class StewardForm(forms.Form):
    member = forms.CharField(
        label="User or group",
        max_length=160,
        widget=Suggestions(all_display_names),
        help_text="A member's name, or “group” and a group's name.",
    )
    remove = forms.BooleanField(required=False)


@needs(Action.VIEW, Dataset, post=Action.ADMINISTER)
def list_stewards(request: Request, dataset: Dataset) -> HttpResponse:
    form = StewardForm(posted(request))
    if form.is_valid():
        with refusals_in(form, "member"):
            chosen = [find_member(form.cleaned_data["member"])]
            add, remove = ([], chosen) if form.cleaned_data["remove"] else (chosen, [])
            lines = change_stewards(request.user, request.workspace, dataset.code, add, remove)
            return go(request, "dataset_stewards", dataset.pk, message=" ".join(lines))
    stewards = [(display_name(member), member) for member in stewards_of(request.workspace, dataset.code)]
    return show_tab(request, dataset, "stewards", {"form": form, "stewards": stewards})
