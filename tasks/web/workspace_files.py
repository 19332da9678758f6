"""The page that exports a workspace, and imports a file after showing the difference."""

from io import BytesIO
from typing import Any

from django import forms
from django.http import FileResponse, HttpResponse, HttpResponseBase
from django.urls import path

from tasks.workspace_file.exporting import export_workspace, export_zip
from tasks.workspace_file.importing import import_workspace
from tasks.workspace_file.locating import Locator
from tasks.workspace_file.opening import open_content
from tasks.workspace_file.reader import MAX_BYTES
from tasks.workspace_file.report import Report
from workspaces.errors import Refusal
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.diff import difference
from workspaces.web.navigation import SETTINGS, Link
from workspaces.web.responses import posted, show

MAX_SHOWN = 200
MAX_SHOWN_CHARACTERS = 2_000_000


class ImportForm(forms.Form):
    file = forms.FileField(
        widget=forms.FileInput({"accept": ".yaml,.yml,.zip,.gz,.tgz"}),
        help_text="This workspace's file, or its folder as ZIP or tar.gz.",
    )
    prune = forms.BooleanField(
        required=False, help_text="Remove the DTPs, templates, datasets and members that the file does not have."
    )
    strict = forms.BooleanField(required=False, help_text="Refuse a file that has warnings.")
    overwrite = forms.BooleanField(required=False)
    allow_data_loss = forms.BooleanField(required=False)


@needs(Action.VIEW, Workspace, post=Action.EDIT)
def exchange_files(request: Request, workspace: Workspace) -> HttpResponse:
    """Import only if the user has just seen the very changes that the import makes."""
    form, context = ImportForm(posted(request), request.FILES or None), dict[str, Any]()
    if form.is_valid():
        options = dict(form.cleaned_data)
        content, report = options.pop("file").read(MAX_BYTES + 1), None
        if seen := request.POST.get("reviewed"):
            report = attempt(request, form, content, options | {"fingerprint": seen, "on_wait": short_wait()})
        # Each confirmation is for one review, so a new review asks again.
        report = report or attempt(request, form, content, options | {"dry_run": True})
        context = review_of(report, options["strict"]) if report else {}
    return show(request, "tasks/workspace_file.html", {"form": form, **context}, partial="review")


def attempt(request: Request, form: ImportForm, content: bytes, options: dict[str, Any]) -> Report | None:
    try:
        return import_workspace(request.user, own_file(request.workspace, content), is_edit=True, **options)
    except Refusal as refusal:
        if str(refusal) not in form.non_field_errors():
            form.add_error(None, str(refusal))
        return None


def own_file(workspace: Workspace, content: bytes) -> Locator:
    locator = open_content(content)
    code = locator.document.get("workspace") if isinstance(locator.document, dict) else None
    if isinstance(code, str) and code != workspace.code:
        with locator.at("workspace"):
            raise Refusal(
                f"The file is for the workspace {code[:40]}. To import it here, write `workspace: {workspace}`."
            )
    return locator


def review_of(report: Report, is_strict: bool) -> dict[str, Any]:
    shown, room = [], MAX_SHOWN_CHARACTERS
    for each in report.differences[:MAX_SHOWN]:
        room -= len(each.before) + len(each.after)
        shown.append((each, difference(each.before, each.after) if room >= 0 else None))
    return {
        "report": report,
        "differences": shown,
        "hidden": len(report.differences) - len(shown),
        "most": MAX_SHOWN,
        "is_blocked": is_strict and bool(report.warnings),
    }


@needs(Action.VIEW, Workspace)
def download(request: Request, workspace: Workspace) -> HttpResponseBase:
    if "folder" in request.GET:
        content, name = export_zip(request.user, workspace), f"{workspace}.zip"
    else:
        content, name = export_workspace(request.user, workspace).encode(), f"{workspace}.yaml"
    return FileResponse(BytesIO(content), as_attachment=True, filename=name)


SETTINGS.append(Link("Export and import", "workspacefile_page", "arrows-right-left", 45))

urlpatterns = [
    path("w/<slug:code>/file/", exchange_files, name="workspacefile_page"),
    path("w/<slug:code>/file/download/", download, name="workspacefile_download"),
]
