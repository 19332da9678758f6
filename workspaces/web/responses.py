"""Common responses: a page or its fragment, a form in a dialog, a redirect and one page of a list."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.forms import BaseForm
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render, resolve_url
from django_htmx.http import HttpResponseClientRedirect, reswap, retarget

from workspaces.errors import Forbidden, NotFound, Refusal
from workspaces.web.access import Request

PAGE_SIZE = 50
INVALID = 422
CSRF_FIELD = "csrfmiddlewaretoken"


def show(
    request: Request, template: str, context: dict[str, Any], *, partial: str = "", status: int | None = None
) -> HttpResponse:
    """Render the page, or only its `partial` for HTMX. The status is 422 if the context's `form` has errors."""
    if partial and wants_partial(request):
        template = f"{template}#{partial}"
    is_invalid = getattr(context.get("form"), "errors", None)
    return render(request, template, context, status=status or (INVALID if is_invalid else 200))


def wants_partial(request: Request) -> bool:
    return bool(request.htmx) and not request.htmx.history_restore_request


def ask(
    request: Request, form: BaseForm | None, title: str, submit: str, *, text: str = "", danger: bool = False
) -> HttpResponse:
    """Render a form, or a confirmation if `form` is None. HTMX gets a dialog, and other requests a page."""
    context = {"form": form, "title": title, "submit": submit, "text": text, "danger": danger}
    return show(request, "components/dialog.html", context)


def confirmation(request: Request, title: str, submit: str, text: str) -> HttpResponse | None:
    """Return a dialog that says what a POST would cause and sends it again.

    Return None if there is nothing to say, or if the user has confirmed it.
    """
    if not text or "confirmed" in request.POST:
        return None
    fields = [(name, value) for name, values in request.POST.lists() for value in values if name != CSRF_FIELD]
    context = {"title": title, "submit": submit, "text": text, "posted": fields}
    return reswap(retarget(show(request, "components/confirmation.html", context), "#dialog"), "innerHTML")


def go(request: Request, to: str, *arguments: object, message: str = "") -> HttpResponse:
    """Redirect to a URL or a named page with a full page load, and show `message` as a toast."""
    if message:
        messages.success(request, message)
    url = resolve_url(to, *arguments)
    return HttpResponseClientRedirect(url) if request.htmx else HttpResponseRedirect(url)


def posted(request: Request) -> Any:
    """Return the POST data, or None for other methods. `request.POST or None` would treat an empty POST as a GET."""
    return request.POST if request.method == "POST" else None


@contextmanager
def refusals_in(form: BaseForm, field: str | None = None) -> Iterator[None]:
    """Show a refusal as the form's error, so that the user's input is kept."""
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except Refusal as refusal:
        form.add_error(field, str(refusal))


def page_of(request: Request, items: Any, size: int = PAGE_SIZE) -> Page[Any]:
    return Paginator(items, size).get_page(request.GET.get("page"))
