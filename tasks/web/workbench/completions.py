"""The names that the code editor completes."""

from django.http import JsonResponse

from variables.models import GlobalVariable
from variables.scope import BIZDATE
from workspaces.datasets.sharing import shared_with
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.datasets.completion import completions_of

MAX_NAMES = 5000


@needs(Action.VIEW, Workspace)
def list_names(request: Request, workspace: Workspace) -> JsonResponse:
    environment = workspace.editing_environment
    own = workspace.datasets.filter(environment=environment)[:MAX_NAMES]
    shared = shared_with(workspace, environment).select_related("workspace")[:MAX_NAMES]
    datasets = {dataset.code: dataset for dataset in own}
    datasets |= {f"${{{dataset.workspace.code}}}.{dataset.code}": dataset for dataset in shared}
    variables = dict.fromkeys([BIZDATE, *GlobalVariable.objects.values_list("name", flat=True)[:MAX_NAMES]], "global")
    variables |= dict.fromkeys([workspace.code, *(dataset.workspace.code for dataset in shared)], "workspace")
    return JsonResponse(completions_of(datasets) | {"variables": variables})
