"""The page with the query plans of a step."""

from urllib.parse import urlencode

from django.http import HttpResponse
from django.urls import reverse

from tasks.debug.step_plans import plans_for
from tasks.models import Step
from workspaces.permissions import Action, may
from workspaces.utilities.numbers import whole_number
from workspaces.warehouse.names import Site
from workspaces.warehouse.query_plans import MissingIndex
from workspaces.web.access import Request, needs
from workspaces.web.datasets.form import index_line
from workspaces.web.responses import show


@needs(Action.VIEW, Step, post=Action.VIEW)
def show_query_plans(request: Request, step: Step) -> HttpResponse:
    """Show the estimated plans. A POST also runs one query."""
    measured = whole_number(request.POST["measure"]) if "measure" in request.POST else None
    statements = plans_for(request.user, step, measured)
    shown = [
        (each, [(index, _form_url(request, index)) for index in each.plan.missing_indexes] if each.plan else [])
        for each in statements
    ]
    return show(request, "tasks/runs/query_plans.html", {"run": step.run, "step": step, "statements": shown})


def _form_url(request: Request, index: MissingIndex) -> str:
    """Return the address of the dataset's form with the index filled in, if the user may add it."""
    workspace = request.workspace
    is_own = index.schema.startswith("debug$") or index.schema == Site.of(workspace, request.environment).schema
    datasets = workspace.datasets.filter(environment=workspace.editing_environment)
    dataset = datasets.filter(code=index.dataset.partition("$")[0]).first()
    if not (is_own and dataset and may(request.user, Action.EDIT, workspace)):
        return ""
    return f"{reverse('dataset_edit', args=[dataset.pk])}?{urlencode({'index': index_line(index.columns)})}"
