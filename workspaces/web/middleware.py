from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import patch_cache_control, patch_vary_headers
from django.utils.deprecation import MiddlewareMixin

from workspaces.errors import Refusal
from workspaces.web.failures import explain, explain_refusal


class SignInRequired(LoginRequiredMiddleware):
    def handle_no_permission(self, request: Any, view_func: Any) -> Any:
        # HTMX would follow a redirect, and replace the user's input with the sign-in page.
        if request.htmx:
            return HttpResponse("Your sign-in has expired.", status=401, content_type="text/plain")
        return super().handle_no_permission(request, view_func)


class ShowRefusals(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return explain(request, 400, "The address contains a NUL character, which is not allowed.")
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return explain_refusal(request, error) if isinstance(error, Refusal) else None

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        # One URL returns both a page and its fragment, and Back must never show the fragment alone.
        patch_vary_headers(response, ["HX-Request"])
        patch_cache_control(response, private=True, no_cache=True)
        return response
