"""Every view declares who may use it, with one of these decorators."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce, wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db.models import Model
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed
from django.utils import timezone
from django_htmx.middleware import HtmxDetails

from workspaces.models import Environment, User, Workspace
from workspaces.permissions import Action, GuardedQuerySet, require_system_administrator

View = Callable[..., HttpResponseBase]


class Request(HttpRequest):
    """A signed-in user's request. Only the `needs` decorator sets `subject`, `workspace` and `environment`."""

    user: User
    htmx: HtmxDetails
    subject: Model
    workspace: Workspace
    environment: Environment


@dataclass(frozen=True)
class Needs:
    """The value that `needs` stores in a view's `declaration`. The other decorators store their own name."""

    model: type[Model]
    actions: dict[str, Action]


def needs(action: Action, model: type[Model], *, post: Action | None = None) -> Callable[[View], View]:
    """Pass the view the permitted object in place of the URL's `code` (of a workspace) or `pk`.

    A POST requires the action `post`, which defaults to `action`. With Action.VIEW, POST is refused unless `post` is
    given.
    """
    actions = {"GET": action, "HEAD": action}
    if post or action != Action.VIEW:
        actions["POST"] = post or action
    key = "code" if model is Workspace else "pk"

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: Request, **arguments: Any) -> HttpResponseBase:
            if request.method not in actions:
                return HttpResponseNotAllowed(actions)
            lookup = {key: arguments.pop(key)}
            subject = _with_workspace(model).get_permitted(request.user, actions[request.method], **lookup)
            _set_subject(request, subject)
            with timezone.override(request.workspace.timezone):
                return view(request, subject, **arguments)

        return _declare(guarded, Needs(model, actions))

    return decorate


def system_administrator(view: View) -> View:
    @wraps(view)
    def guarded(request: Request, **arguments: Any) -> HttpResponseBase:
        require_system_administrator(request.user, "open this page")
        return view(request, **arguments)

    return _declare(guarded, "system_administrator")


def signed_in(view: View) -> View:
    """Allow any signed-in user. The view itself must filter what it shows by permission."""
    return _declare(view, "signed_in")


def public(view: View) -> View:
    return _declare(login_not_required(view), "public")


def _declare(view: View, declaration: Needs | str) -> View:
    view.declaration = declaration  # type: ignore[attr-defined]
    return view


def _with_workspace(model: Any) -> GuardedQuerySet[Any]:
    objects: GuardedQuerySet[Any] = model.objects.all()
    return objects if model is Workspace else objects.select_related(model.workspace_path)


def _set_subject(request: Request, subject: Any) -> None:
    request.subject = subject
    if isinstance(subject, Workspace):
        request.workspace, own_environment = subject, None
    else:
        request.workspace = reduce(getattr, subject.workspace_path.split("__"), subject)
        own_environment = getattr(subject, "environment", None)
    request.environment = Environment(own_environment or request.workspace.environment(request.GET.get("env")))
