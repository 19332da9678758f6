"""The pages for sharing a dataset, and for browsing a dataset that another workspace shares."""

from django import forms
from django.http import HttpResponse

from workspaces.datasets.changes import changing
from workspaces.datasets.sharing import find_shared, guests_of, set_shares, what_stops
from workspaces.models import Dataset, Workspace
from workspaces.permissions import Action
from workspaces.warehouse.catalog import Table
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import rows_of
from workspaces.web.datasets.viewing import show_tab, site_of, url_in
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.responses import confirmation, go, posted, refusals_in, show


class GuestForm(forms.Form):
    guest = forms.CharField(
        label="Workspace code", max_length=32, widget=forms.TextInput({"list": "known", "autocomplete": "off"})
    )
    take_back = forms.BooleanField(required=False)


@needs(Action.VIEW, Dataset, post=Action.ADMINISTER)
def list_guests(request: Request, dataset: Dataset) -> HttpResponse:
    workspace, form = request.workspace, GuestForm(posted(request))
    if form.is_valid():
        guest = form.cleaned_data["guest"]
        if form.cleaned_data["take_back"]:
            return _ask_to_take_back(request, dataset, guest) or _share(request, dataset, guest, is_wanted=False)
        with refusals_in(form, "guest"):
            return _share(request, dataset, guest, is_wanted=True)
    guests = guests_of(workspace, dataset.code)
    known = Workspace.objects.permitted(request.user, Action.VIEW).exclude(code__in=[workspace.code, *guests])
    context = {"form": form, "guests": sorted(guests), "known": known.order_by("code")[:200]}
    return show_tab(request, dataset, "sharing", context)


def _ask_to_take_back(request: Request, dataset: Dataset, guest: str) -> HttpResponse | None:
    if guest not in guests_of(request.workspace, dataset.code):
        return None
    stops = what_stops(request.user, request.workspace, dataset.code, guest) or "None of its DTPs names it."
    text = f"The members, queries and runs of {guest} will no longer be able to read {dataset}. {stops}"
    return confirmation(request, f"Take {dataset} back from {guest}?", "Take back", text)


def _share(request: Request, dataset: Dataset, guest: str, is_wanted: bool) -> HttpResponse:
    workspace = request.workspace
    with changing(workspace, on_wait=short_wait()) as change:
        # Lock the workspace, or this could restore a share that is being removed at the same time.
        guests = guests_of(Workspace.objects.select_for_update(no_key=True).get(pk=workspace.pk), dataset.code)
        wanted = guests | {guest} if is_wanted else guests - {guest}
        lines = set_shares(change, request.user, workspace, dataset.code, wanted)
    return go(request, "dataset_sharing", dataset.pk, message=" ".join(lines))


@needs(Action.VIEW, Workspace)
def show_shared(request: Request, workspace: Workspace) -> HttpResponse:
    if not (name := request.GET.get("dataset")):
        return go(request, url_in(request, "dataset_list", workspace.code))
    dataset = find_shared(workspace, request.environment, name)
    table = Table.declared(dataset.workspace.schema(dataset.environment), dataset)
    context = {"dataset": dataset, "shared_name": name, **rows_of(request, site_of(request), table, dataset)}
    return show(request, "datasets/shared.html", context, partial="results")
