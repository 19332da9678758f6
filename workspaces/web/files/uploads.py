"""A workspace's uploads and their versions."""

from django.db.models import Prefetch
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404

from workspaces.models import Upload, UploadVersion, Workspace
from workspaces.permissions import Action
from workspaces.utilities.numbers import whole_number
from workspaces.web.access import Request, needs
from workspaces.web.files.exports import stored_download
from workspaces.web.responses import ask, go, page_of, show

NEWEST_FIRST = UploadVersion.objects.select_related("file").order_by("-number")


@needs(Action.VIEW, Workspace)
def list_uploads(request: Request, workspace: Workspace) -> HttpResponse:
    uploads = workspace.uploads.filter(name__icontains=request.GET.get("q", "")).order_by("name")
    page = page_of(request, uploads.prefetch_related(Prefetch("versions", NEWEST_FIRST[:1], to_attr="newest")))
    return show(request, "files/uploads.html", {"page": page}, partial="results")


@needs(Action.VIEW, Upload)
def show_upload(request: Request, upload: Upload) -> HttpResponse:
    versions = NEWEST_FIRST.filter(upload=upload)
    current = versions[0]
    context = {
        "upload": upload,
        "current": current,
        "columns": current.columns.items(),
        "page": page_of(request, versions),
    }
    return show(request, "files/upload.html", context)


@needs(Action.VIEW, Upload)
def download_upload(request: Request, upload: Upload) -> StreamingHttpResponse:
    versions, number = NEWEST_FIRST.filter(upload=upload), whole_number(request.GET.get("version", ""))
    file = get_object_or_404(versions.filter(number=number) if number else versions[:1]).file
    return stored_download(file, "application/octet-stream")


@needs(Action.EDIT, Upload)
def restore_upload(request: Request, upload: Upload) -> HttpResponse:
    number = get_object_or_404(upload.versions, number=whole_number(request.GET.get("version", "")) or 1).number
    if request.method != "POST":
        text = "It is stored again as a new version, with its options and types. Runs that are created later read it."
        return ask(request, None, f"Make version {number} of {upload} current?", "Make current", text=text)
    from workspaces.sources.uploads import restore_version

    version = restore_version(request.user, upload.workspace, upload.name, number)
    return go(request, "upload_detail", upload.pk, message=f"Version {number} is current again, as {version.number}.")


@needs(Action.EDIT, Upload)
def remove_upload(request: Request, upload: Upload) -> HttpResponse:
    if request.method != "POST":
        text = "All its versions are deleted. A loading that uses it fails until it is uploaded again."
        return ask(request, None, f"Delete the upload {upload}?", "Delete", text=text, danger=True)
    from workspaces.sources.uploads import delete_upload

    delete_upload(request.user, upload)
    return go(request, "upload_list", request.workspace.code, message=f"Deleted {upload}.")
