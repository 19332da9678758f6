"""What every operation has in common, on top of django-ninja."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any

from django.http import HttpRequest
from ninja import NinjaAPI, Router
from ninja.errors import ValidationErrorContext
from ninja.parser import Parser
from ninja.renderers import BaseRenderer
from pydantic import BeforeValidator
from pydantic_core import to_json

from tasks.api.bodies import read_json
from tasks.documents.errors import DefinitionError, Place
from tasks.schema.validation import unknown_key

ERROR = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}


class Endpoints(Router):
    """A router in which a view's name is its operation id, and its `body` argument is the request's JSON."""

    def __init__(self, tag: str) -> None:
        super().__init__(tags=[tag], by_alias=True)

    def add_api_operation(self, path: str, methods: list[str], view_func: Callable[..., Any], **options: Any) -> None:
        name, extra = view_func.__name__, options["openapi_extra"] or {}
        responses = extra.get("responses", {}) | {"4XX": {"description": "Refused", "content": ERROR}}
        options |= {
            "operation_id": name,
            "summary": name.replace("_", " ").capitalize().replace("dtp", "DTP"),
            "openapi_extra": extra | {"responses": responses},
        }
        if kind := view_func.__annotations__.get("body"):
            view_func.__annotations__["body"] = Annotated[kind, BeforeValidator(partial(read_json, kind))]
        super().add_api_operation(path, methods, view_func, **options)
        operation = self.path_operations[path].operations[-1]
        queries: list[Any] = [model for model in operation.models if model.__ninja_param_source__ == "query"]
        operation.view_func = reject_unknown_parameters(
            [key for each in queries for key in each.__ninja_flatten_map__], view_func
        )


def reject_unknown_parameters(parameters: list[str], view: Callable[..., Any]) -> Callable[..., Any]:
    """Reject unknown query parameters. If ignored, a misspelt `append` would replace a dataset's rows."""

    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> Any:
        for name in request.GET.keys() - parameters:
            problem = unknown_key(name, parameters) if parameters else "This operation takes no query parameters."
            raise DefinitionError(Place(path=(name,)), f"In the query: {problem}")
        return view(request, **arguments)

    return checked


class RawBodyParser(Parser):
    """A parser that passes the raw body to `read_json`, which knows the expected schema."""

    def parse_body(self, request: HttpRequest) -> Any:
        return request.body


class Json(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return to_json(data)


class Api(NinjaAPI):
    def validation_error_from_error_contexts(self, error_contexts: list[ValidationErrorContext[Any]]) -> Any:
        """Convert errors in the query or the headers, or a missing body, to a DefinitionError."""
        first, *others = (
            DefinitionError(Place(path=(name,)), f"{name}: {detail['msg'].removeprefix('Value error, ').rstrip('.')}.")
            for context in error_contexts
            for detail in context.pydantic_validation_error.errors()
            for name in [step for step in detail["loc"] if isinstance(step, str)][-1:]
        )
        return DefinitionError(first.place, first.problem, others)
