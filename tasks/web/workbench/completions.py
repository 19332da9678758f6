"""The names that the code editor completes."""

from django.http import JsonResponse

from tasks.engines.names import DUCKDB
from variables.models import GlobalVariable
from variables.scope import BIZDATE
from workspaces.datasets.sharing import shared_with
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.sources.connections import usable_connector
from workspaces.sources.connectors.spark import SparkConnector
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


@needs(Action.EDIT, Workspace)
def list_engine_names(request: Request, workspace: Workspace) -> JsonResponse:
    """List the keywords, functions and own tables of an engine outside PostgreSQL, or the columns of such a table."""
    # Each engine takes long to import.
    if (engine := request.GET.get("engine", DUCKDB)) == DUCKDB:
        from tasks.engines.duckdb.vocabulary import vocabulary

        return JsonResponse(vocabulary()._asdict())
    cluster = usable_connector(workspace, engine.replace("\0", ""), SparkConnector).cluster
    from tasks.engines.spark.vocabulary import columns_of, vocabulary_of

    user = workspace.schema(workspace.editing_environment)
    if table := request.GET.get("table"):
        return JsonResponse({"columns": columns_of(cluster, user, table)})
    return JsonResponse(vocabulary_of(cluster, user)._asdict())
