"""Views in which approvers see and decide permission requests."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import path

from variables.access import managed_by
from variables.grants import State
from variables.models import PermissionRequest
from variables.models.grant import ACCOUNT_FIELDS, MAX_COMMENT
from variables.requests import decide, inbox
from variables.usage import Use, uses_of, visible_to
from variables.web.fields import DayField
from workspaces.models import User
from workspaces.web.access import Request, signed_in
from workspaces.web.navigation import NAVBAR, Link
from workspaces.web.responses import PAGE_SIZE, go, page_of, posted, refusals_in, show

USES_SHOWN = 3
RELATED = ("variable__owner", "requester", *ACCOUNT_FIELDS, "needed_in", "decided_by")


@dataclass(frozen=True)
class Section:
    """Another kind of request in the inbox. The template gets the user's oldest requests as `waiting`."""

    template: str
    waiting: Callable[[User], QuerySet[Any]]


SECTIONS: list[Section] = []


class DecisionForm(forms.Form):
    chosen = forms.ModelMultipleChoiceField(
        PermissionRequest.objects.none(),
        error_messages={
            "required": "Select the requests to decide.",
            "invalid_choice": "A chosen request no longer exists, or is not yours to decide.",
        },
    )
    decision = forms.ChoiceField(choices=[("approve", "Approve"), ("reject", "Reject")])
    comment = forms.CharField(required=False, max_length=MAX_COMMENT)
    until = DayField(required=False)

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data)
        fields: dict[str, Any] = self.fields
        fields["chosen"].queryset = PermissionRequest.objects.filter(variable__in=managed_by(user))


@dataclass(frozen=True)
class Row:
    request: PermissionRequest
    uses: list[Use]
    more_uses: int


@signed_in
def show_inbox(request: Request) -> HttpResponse:
    form = DecisionForm(request.user, posted(request))
    if form.is_valid():
        with refusals_in(form):
            ids, approve = [each.pk for each in form.cleaned_data["chosen"]], form.cleaned_data["decision"] == "approve"
            decide(
                request.user,
                ids,
                approve=approve,
                comment=form.cleaned_data["comment"],
                until=form.cleaned_data["until"],
            )
            done = f"{'Approved' if approve else 'Rejected'} {len(ids)} request{pluralize(len(ids))}."
            return go(request, "request_inbox", message=done)
    page = page_of(request, inbox(request.user).select_related(*RELATED).order_by("pk"))
    sections = ((each.template, each.waiting(request.user).order_by("pk")[:PAGE_SIZE]) for each in SECTIONS)
    context = {
        "sections": [(template, waiting) for template, waiting in sections if waiting],
        "form": form,
        "page": page,
        "rows": rows_of(request.user, list(page)),
        "ticked": request.POST.getlist("chosen"),
    }
    return show(request, "variables/permissions/inbox.html", context)


def rows_of(reader: User, requests: list[PermissionRequest]) -> list[Row]:
    uses = [use for use in uses_of({each.variable.name for each in requests}) if use.kind != "run"] if requests else []
    everywhere, visible = by_name(uses), by_name(visible_to(reader, uses))
    rows = []
    for each in requests:
        count, shown = len(affected(each, everywhere)), affected(each, visible)[:USES_SHOWN]
        rows.append(Row(each, shown, count - len(shown)))
    return rows


def by_name(uses: Iterable[Use]) -> dict[str, list[Use]]:
    grouped = defaultdict(list)
    for use in uses:
        grouped[use.name].append(use)
    return grouped


def affected(request: PermissionRequest, uses: dict[str, list[Use]]) -> list[Use]:
    """Return the uses that a request would affect. A person's grant applies in every workspace."""
    return [use for use in uses[request.variable.name] if request.workspace in (None, use.workspace)]


@signed_in
def list_decided(request: Request) -> HttpResponse:
    closed = PermissionRequest.objects.filter(variable__in=managed_by(request.user)).exclude(state=State.PENDING)
    page = page_of(request, closed.select_related(*RELATED).order_by("-decided_at", "-pk"))
    return show(request, "variables/permissions/requests.html", {"page": page, "is_decided": True})


def is_approver(user: User) -> bool:
    if user.is_superuser:
        return True
    others = (each.waiting(user).values("pk") for each in SECTIONS)
    return managed_by(user).filter(controlled=True).values("pk").union(*others, all=True).exists()


def waiting_count(user: User) -> int:
    return inbox(user).values("pk").union(*(each.waiting(user).values("pk") for each in SECTIONS), all=True).count()


NAVBAR.append(Link("Requests to decide", "request_inbox", "inbox", 10, shown=is_approver, count=waiting_count))

urlpatterns = [
    path("permissions/inbox/", show_inbox, name="request_inbox"),
    path("permissions/decided/", list_decided, name="request_decided"),
]
