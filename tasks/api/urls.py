"""The API's routes, its OpenAPI document and its reference page."""

from collections.abc import Callable
from functools import cache
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from tasks.api.auth import PersonalToken
from tasks.api.bodies import check_framing, too_large
from tasks.api.errors import Error, Rejection, answer_refusal
from tasks.api.examples import add_examples
from tasks.api.routing import Api, Json, RawBodyParser
from workspaces.errors import Refusal
from workspaces.utilities.option_names import messages_for

MODULES = (
    "workspaces",
    "datasets",
    "stewards",
    "store_files",
    "rows",
    "profiles",
    "history",
    "lineage",
    "edits",
    "locks",
    "files",
    "exports",
    "dtps",
    "activities",
    "templates",
    "renames",
    "launching",
    "runs",
    "run_files",
    "failed_checks",
    "slow_activities",
    "dtp_tests",
    "schedules",
    "backlog",
    "backfills",
    "publishing",
    "globals",
    "permissions",
    "connections",
)

api = Api(
    title="Tierflow API",
    version="1",
    description="Create a token under API tokens in the user menu, and enter it under Authorize.",
    urls_namespace="api",
    auth=PersonalToken(),
    parser=RawBodyParser(),
    renderer=Json(),
    openapi_url=None,
)
api.add_exception_handler(Refusal, answer_refusal)
api.add_exception_handler(
    RequestDataTooBig, lambda request, _: answer_refusal(request, too_large(settings.DATA_UPLOAD_MAX_MEMORY_SIZE))
)
for module in MODULES:
    api.add_router("", f"tasks.api.{module}.endpoints")


def api_view(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Wrap a view to return errors as JSON and to need no sign-in. Each operation checks the token itself."""

    @login_not_required
    @csrf_exempt
    def enter(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            check_framing(request)
            with messages_for("api"):
                answer = view(request, **arguments)
            if answer.status_code == 405:
                raise Rejection(405, f"This path takes {answer['Allow']}.", {"Allow": answer["Allow"]})
        except Refusal as refusal:
            return answer_refusal(request, refusal)
        return answer

    return enter


@cache
def openapi() -> dict[str, Any]:
    document, error = api.get_openapi_schema(), Error.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= error.pop("$defs") | {"Error": error}
    for methods in document["paths"].values():
        for operation in methods.values():
            add_examples(operation)
    return document


@require_safe
def show_openapi(request: HttpRequest) -> HttpResponse:
    """Return the OpenAPI document to a client with a token, or to a signed-in user."""
    if not request.user.is_authenticated:
        PersonalToken()(request)
    return JsonResponse(openapi())


def show_reference(request: HttpRequest) -> HttpResponse:
    return render(request, "tasks/api_reference.html")


operations: Any = api.urls
for pattern in operations[0]:
    pattern.callback = api_view(pattern.callback)

urlpatterns = [
    path("docs", show_reference, name="api_docs"),
    path("openapi.json", api_view(show_openapi), name="api_openapi"),
    path("", operations),
]
