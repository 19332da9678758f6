"""The names that the code editor completes."""

from django.http import JsonResponse

from variables.models import GlobalVariable
from variables.scope import BIZDATE
from workspaces.datasets.sharing import shared_with
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs

MAX_NAMES = 5000


@needs(Action.VIEW, Workspace)
def list_names(request: Request, workspace: Workspace) -> JsonResponse:
    environment = workspace.editing_environment
    own = workspace.datasets.filter(environment=environment).values_list("code", "columns")[:MAX_NAMES]
    shared = shared_with(workspace, environment).values_list("workspace__code", "code", "columns")[:MAX_NAMES]
    datasets = {code: list(columns) for code, columns in own}
    datasets |= {f"${{{host}}}.{code}": list(columns) for host, code, columns in shared}
    variables = dict.fromkeys([BIZDATE, *GlobalVariable.objects.values_list("name", flat=True)[:MAX_NAMES]], "global")
    variables |= dict.fromkeys([workspace.code, *(host for host, _, _ in shared)], "workspace")
    return JsonResponse({"datasets": datasets, "variables": variables})
