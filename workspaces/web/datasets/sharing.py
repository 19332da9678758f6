"""The pages for sharing a dataset, and for browsing a dataset that another workspace shares."""

from django import forms
from django.http import HttpResponse

from workspaces.datasets.changes import changing
from workspaces.datasets.sharing import guests_of, set_shares, shared_with
from workspaces.errors import NotFound
from workspaces.models import Dataset, Workspace
from workspaces.permissions import Action
from workspaces.warehouse.catalog import Table
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import rows_of
from workspaces.web.datasets.viewing import show_tab, site_of, url_in
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.responses import go, posted, refusals_in, show


class GuestForm(forms.Form):
    guest = forms.CharField(
        label="Workspace code", max_length=32, widget=forms.TextInput({"list": "known", "autocomplete": "off"})
    )
    take_back = forms.BooleanField(required=False)


@needs(Action.VIEW, Dataset, post=Action.ADMINISTER)
def list_guests(request: Request, dataset: Dataset) -> HttpResponse:
    workspace, form = request.workspace, GuestForm(posted(request))
    if form.is_valid():
        guest = {form.cleaned_data["guest"]}
        with refusals_in(form, "guest"):
            with changing(workspace, on_wait=short_wait()) as change:
                # Lock the workspace, or this could restore a share that is being removed at the same time.
                guests = guests_of(Workspace.objects.select_for_update(no_key=True).get(pk=workspace.pk), dataset.code)
                wanted = guests - guest if form.cleaned_data["take_back"] else guests | guest
                lines = set_shares(change, request.user, workspace, dataset.code, wanted)
            return go(request, "dataset_sharing", dataset.pk, message=" ".join(lines))
    guests = guests_of(workspace, dataset.code)
    known = Workspace.objects.permitted(request.user, Action.VIEW).exclude(code__in=[workspace.code, *guests])
    context = {"form": form, "guests": sorted(guests), "known": known.order_by("code")[:200]}
    return show_tab(request, dataset, "sharing", context)


@needs(Action.VIEW, Workspace)
def show_shared(request: Request, workspace: Workspace) -> HttpResponse:
    if not (name := request.GET.get("dataset")):
        return go(request, url_in(request, "dataset_list", workspace.code))
    host, _, code = name.partition(".")
    if not (dataset := shared_with(workspace, request.environment).filter(workspace__code=host, code=code).first()):
        raise NotFound(f"No dataset {name} is shared with {workspace}.")
    table = Table.declared(dataset.workspace.schema(dataset.environment), dataset)
    context = {"dataset": dataset, **rows_of(request, site_of(request), table)}
    return show(request, "datasets/shared.html", context, partial="results")
