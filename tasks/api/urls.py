"""The API put together, with its OpenAPI document and its reference page."""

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
from tasks.api.routing import Api, Json, Unparsed
from workspaces.errors import Refusal

PARTS = (
    "workspaces",
    "datasets",
    "rows",
    "files",
    "dtps",
    "activities",
    "templates",
    "launching",
    "runs",
    "backfills",
    "publishing",
    "globals",
    "permissions",
)

api = Api(
    title="Tierflow API",
    version="1",
    description="Create a token under API tokens in the user menu, and enter it under Authorize.",
    urls_namespace="api",
    auth=PersonalToken(),
    parser=Unparsed(),
    renderer=Json(),
    openapi_url=None,
)
api.add_exception_handler(Refusal, answer_refusal)
api.add_exception_handler(
    RequestDataTooBig, lambda request, _: answer_refusal(request, too_large(settings.DATA_UPLOAD_MAX_MEMORY_SIZE))
)
for part in PARTS:
    api.add_router("", f"tasks.api.{part}.operations")


def entrance(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Operations ask for a token themselves, in place of a sign-in."""

    @login_not_required
    @csrf_exempt
    def enter(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            check_framing(request)
            if (answer := view(request, **arguments)).status_code == 405:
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
    """For a program with a token, and for the reference page."""
    if not request.user.is_authenticated:
        PersonalToken()(request)
    return JsonResponse(openapi())


def show_reference(request: HttpRequest) -> HttpResponse:
    return render(request, "tasks/api_reference.html")


operations: Any = api.urls
for pattern in operations[0]:
    pattern.callback = entrance(pattern.callback)

urlpatterns = [
    path("docs", show_reference, name="api_docs"),
    path("openapi.json", entrance(show_openapi), name="api_openapi"),
    path("", operations),
]
