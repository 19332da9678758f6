"""Error responses: HTML for pages, JSON for the API, and plain text for HTMX, which shows it as a message."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from workspaces.errors import Busy, Forbidden, NotFound, Refusal

TITLES = {
    400: "That did not work",
    403: "You lack a permission",
    404: "Not found",
    429: "Too many requests",
    500: "Something went wrong",
}


def explain(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"error": message}, status=status)
    if "HX-Request" in request.headers:
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    context = {"title": TITLES[status], "message": message, "status": status}
    # The shell reads the database, which may be what failed.
    if status != 500 and hasattr(request, "user") and request.user.is_authenticated:
        return render(request, "error.html", context | {"frame": "base.html"}, status=status)
    return HttpResponse(render_to_string("error.html", context | {"frame": "entrance.html"}), status=status)


def explain_refusal(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if isinstance(refusal, Busy):
        response = explain(request, 429, str(refusal))
        response["Retry-After"] = Busy.RETRY_SECONDS
        return response
    status = 404 if isinstance(refusal, NotFound) else 403 if isinstance(refusal, Forbidden) else 400
    return explain(request, status, str(refusal))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return explain(request, 400, "The request is malformed, too large, or for a host name that is not this server's.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return explain(request, 403, "You may not open this page. Ask a system administrator.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return explain(request, 404, "There is no page at this address.")


def too_many_requests(request: HttpRequest) -> HttpResponse:
    return explain(request, 429, "There were too many attempts in a short time. Try again in a minute.")


def server_error(request: HttpRequest) -> HttpResponse:
    return explain(request, 500, "A server error occurred and was logged. Try again in a moment.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return explain(request, 403, "The form has expired, or cookies are blocked. Sign in again, then send it once more.")
