"""Reading the audit log: all of it for system administrators, and a workspace's events for its admins."""

import csv
from collections.abc import Iterator
from datetime import UTC
from io import StringIO
from itertools import islice

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpResponseBase, StreamingHttpResponse
from django.urls import path

from workspaces.errors import Refusal
from workspaces.files.formulas import escape_formula
from workspaces.models import AuditEvent, Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs, system_administrator
from workspaces.web.navigation import PANEL, SETTINGS, Link, administration
from workspaces.web.responses import PAGE_SIZE, show

COLUMNS = ("at", "actor", "action", "workspace", "subject", "detail")
ROWS_PER_CHUNK = 2000


class AuditFilterForm(forms.Form):
    q = forms.CharField(label="Action, subject or detail", required=False, widget=forms.SearchInput)
    actor = forms.CharField(label="Person", required=False)
    action = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "such as run"}))
    workspace = forms.CharField(required=False)
    since = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))
    before = forms.IntegerField(required=False, widget=forms.HiddenInput)

    LOOKUPS = {
        "actor": "actor",
        "action": "action__icontains",
        "workspace": "workspace",
        "since": "at__date__gte",
        "until": "at__date__lte",
        "before": "id__lt",
    }

    def apply(self, events: QuerySet[AuditEvent]) -> QuerySet[AuditEvent]:
        if not self.is_valid():
            return events.none()
        given = {name: value for name, value in self.cleaned_data.items() if value}
        if text := given.pop("q", ""):
            events = events.filter(Q(action__icontains=text) | Q(subject__icontains=text) | Q(detail__icontains=text))
        return events.filter(**{self.LOOKUPS[name]: value for name, value in given.items()}).order_by("-id")


@system_administrator
def read_whole_log(request: Request) -> HttpResponseBase:
    return _render_events(request, AuditFilterForm(request.GET), AuditEvent.objects.all())


@needs(Action.ADMINISTER, Workspace)
def read_workspace_log(request: Request, workspace: Workspace) -> HttpResponseBase:
    form = AuditFilterForm(request.GET)
    del form.fields["workspace"]
    return _render_events(
        request, form, AuditEvent.objects.filter(workspace=workspace.code, at__gte=workspace.created_at)
    )


def _render_events(request: Request, form: AuditFilterForm, events: QuerySet[AuditEvent]) -> HttpResponseBase:
    events = form.apply(events)
    if request.GET.get("format") == "csv":
        if form.errors:
            raise Refusal(f"The filter {', '.join(form.errors)} is not valid. Write a date as 2026-03-01.")
        headers = {"Content-Disposition": 'attachment; filename="audit-log.csv"'}
        return StreamingHttpResponse(_csv(events), content_type="text/csv; charset=utf-8", headers=headers)
    # Paged by id, because counting millions of events would take longer than showing fifty.
    shown = list(events[: PAGE_SIZE + 1])
    older = shown[PAGE_SIZE - 1].pk if len(shown) > PAGE_SIZE else None
    context = {"form": form, "events": shown[:PAGE_SIZE], "older": older}
    return show(request, "workspaces/audit_log.html", context, partial="results")


def _csv(events: QuerySet[AuditEvent]) -> Iterator[str]:
    yield "\ufeff" + ",".join(COLUMNS) + "\r\n"
    rows = events.values_list(*COLUMNS).iterator(ROWS_PER_CHUNK)
    while chunk := list(islice(rows, ROWS_PER_CHUNK)):
        text = StringIO()
        csv.writer(text).writerows(
            [at.astimezone(UTC).isoformat(), *map(escape_formula, texts)] for at, *texts in chunk
        )
        yield text.getvalue()


PANEL.append(administration("Audit log", "audit_log", "clipboard-document-list", 180))
SETTINGS.append(Link("Audit log", "audit_workspace", "clipboard-document-list", 50, action=Action.ADMINISTER))

urlpatterns = [
    path("system/audit/", read_whole_log, name="audit_log"),
    path("w/<slug:code>/audit/", read_workspace_log, name="audit_workspace"),
]
