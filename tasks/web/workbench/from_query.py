"""The short way from a query to a dataset and the activity that fills it."""

from django import forms
from django.http import HttpResponse

from tasks.definition.following import create_from_query
from tasks.documents.errors import DefinitionError
from workspaces.errors import Refusal
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.spec import check_dataset_code
from workspaces.web.access import Request, needs
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.forms import CodeField, Suggestions
from workspaces.web.responses import go, posted, refusals_in, show


class QueryDatasetForm(forms.Form):
    code = forms.CharField(
        max_length=63,
        help_text="Of the dataset and of its activity: lower-case letters, digits and underscores.",
        widget=forms.TextInput({"autofocus": True}),
    )
    sql = CodeField(label="Query", help_text="The dataset gets this query's columns, and follows when you change it.")
    dtp = forms.CharField(label="DTP", help_text="One that exists, or the code of a new one.")
    update_reporting = forms.BooleanField(label="Update reporting layer", required=False)

    def clean_code(self) -> str:
        try:
            return check_dataset_code(self.cleaned_data["code"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


@needs(Action.EDIT, Workspace)
def create_query_dataset(request: Request, workspace: Workspace) -> HttpResponse:
    """The console opens the dialog with a POST that has only the query, which may be too long for a URL."""
    dtps = workspace.dtps.order_by("code").values_list("code", flat=True)
    initial = {"dtp": request.GET.get("dtp") or dtps.first() or "main", "sql": request.POST.get("sql", "")}
    form = QueryDatasetForm(posted(request) if "code" in request.POST else None, initial=initial, auto_id="new_%s")
    form.fields["dtp"].widget = Suggestions(lambda: dtps)
    if form.is_valid():
        dtp, code, sql, publishes = (form.cleaned_data[key] for key in ("dtp", "code", "sql", "update_reporting"))
        with refusals_in(form):
            try:
                saved = create_from_query(request.user, workspace, dtp, code, sql, publishes, short_wait())
            except DefinitionError as error:
                raise Refusal(error.problem) from None
            assert saved.activity
            message = " ".join([f"Added {saved.activity}.", *saved.dataset_changes[:3], "Run it to fill the dataset."])
            return go(request, "activity_detail", saved.activity.pk, message=message)
    return show(request, "tasks/workbench/from_query.html", {"form": form})
