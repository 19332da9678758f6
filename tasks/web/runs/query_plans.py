"""The page with PostgreSQL's plans for a step."""

from urllib.parse import urlencode

from django.http import HttpResponse
from django.urls import reverse

from tasks.debug.copies import partition_of
from tasks.models import Step
from tasks.runs.context import context_of
from tasks.runs.query_plans import plans_of
from tasks.runs.report import redact
from tasks.web.runs.graph import block_under, lineage, plan_of
from workspaces.errors import Forbidden, NotFound
from workspaces.permissions import Action, may
from workspaces.warehouse.names import Site
from workspaces.warehouse.query_plans import MissingIndex
from workspaces.web.access import Request, needs
from workspaces.web.datasets.form import index_line
from workspaces.web.responses import show


@needs(Action.VIEW, Step, post=Action.VIEW)
def show_query_plans(request: Request, step: Step) -> HttpResponse:
    """Show the estimated plans. A POST also runs one query, which a viewer could do in the console as well."""
    run = step.run
    if redact(request.user, run, [step]):
        raise Forbidden((step.record or {})["warnings"][0])
    if run.is_debug:
        partition_of(request.user, run)
    statements = []
    if step.kind == Step.Kind.ACTIVITY and (step.record or {}).get("code"):
        if not may(request.user, Action.VIEW, run.workspace):
            raise NotFound("Plans describe the workspace's datasets, so they are shown only to its members.")
        position = request.POST.get("measure", "")
        dtp = block_under(plan_of(run), lineage(run, step.pk)[1:-1]).dtp
        measured = int(position) if position.isascii() and position.isdigit() and len(position) < 4 else None
        statements = plans_of(context_of(run.pk, run.resumes), step, dtp, measured)
    shown = [
        (each, [(index, _form_url(request, index)) for index in each.plan.missing_indexes] if each.plan else [])
        for each in statements
    ]
    return show(request, "tasks/runs/query_plans.html", {"run": run, "step": step, "statements": shown})


def _form_url(request: Request, index: MissingIndex) -> str:
    """Return the address of the dataset's form with the index filled in, if the user may add it."""
    workspace = request.workspace
    is_own = index.schema.startswith("debug$") or index.schema == Site.of(workspace, request.environment).schema
    datasets = workspace.datasets.filter(environment=workspace.editing_environment)
    dataset = datasets.filter(code=index.dataset.partition("$")[0]).first()
    if not (is_own and dataset and may(request.user, Action.EDIT, workspace)):
        return ""
    return f"{reverse('dataset_edit', args=[dataset.pk])}?{urlencode({'index': index_line(index.columns)})}"
