"""Named, versioned files that loadings read."""

import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from django.db import transaction
from django.db.models import Max

from workspaces import audit
from workspaces.errors import Forbidden, NotFound, Refusal, suggestion
from workspaces.files.opening import open_source
from workspaces.files.options import MAX_STORED_BYTES, Progress, ReadOptions, check_size, silent
from workspaces.files.reading import Reading, inferred_plan
from workspaces.files.storage import store
from workspaces.models import StoredFile, Upload, UploadVersion, User, Workspace
from workspaces.permissions import Action, may, require
from workspaces.phrases import counted
from workspaces.uses import published_users_of


def check_upload_name(name: str) -> None:
    if not re.fullmatch(r"\w([\w .-]{0,61}\w)?", name):
        raise Refusal(f"{name!r} is no name for an upload. Use up to 63 letters, digits, spaces and the signs _ . -")


def require_may_change(actor: User, workspace: Workspace, name: str) -> None:
    """Changing an upload that production reads is loading a file into production."""
    require(actor, Action.EDIT, workspace)
    if not may(actor, Action.ADMINISTER, workspace) and published_users_of(workspace, upload=name):
        raise Forbidden(
            f"{actor} lacks permission to change the upload {name}, which production reads. "
            "Ask a workspace admin, or use another name."
        )


def understand_upload(
    workspace: Workspace, path: Path, file_name: str, options: ReadOptions, progress: Progress = silent
) -> Reading:
    source = open_source(path, file_name, options)
    check_size(file_name, path.stat().st_size, MAX_STORED_BYTES)
    return Reading(source, inferred_plan(source, progress), workspace.timezone)


def save_upload(
    actor: User,
    workspace: Workspace,
    name: str,
    path: Path,
    file_name: str,
    options: ReadOptions,
    progress: Progress = silent,
) -> UploadVersion:
    require_may_change(actor, workspace, name)
    check_upload_name(name)
    reading = understand_upload(workspace, path, file_name, options, progress)
    count = reading.check(progress)
    progress("Storing the file", 1)
    with transaction.atomic(), path.open("rb") as file:
        stored = store(workspace, file, file_name, path.stat().st_size)
        upload, _ = Upload.objects.select_for_update().get_or_create(workspace=workspace, name=name)
        version = upload.versions.create(
            number=upload.versions.aggregate(last=Max("number", default=0))["last"] + 1,
            file=stored,
            options=replace(reading.source.options, types={}).document(),
            columns=reading.types,
            rows=count,
            author=str(actor),
        )
        audit.record(actor, "upload.save", name, workspace, f"Version {version.number}, from {file_name}.")
    return version


def stored_line(version: UploadVersion) -> str:
    rows, columns = counted(version.rows, "row"), ", ".join(version.columns)
    return f"Stored version {version.number} of {version.upload}: {rows} with the columns {columns}."


@transaction.atomic
def delete_upload(actor: User, upload: Upload) -> None:
    require_may_change(actor, upload.workspace, upload.name)
    audit.record(actor, "upload.delete", upload, upload.workspace)
    StoredFile.objects.filter(version__upload=upload).delete()
    upload.delete()


def version_at(workspace: Workspace, name: str, moment: datetime | None = None) -> UploadVersion:
    """The one that was current then, or the first if all came later."""
    versions = UploadVersion.objects.filter(upload__workspace=workspace, upload__name=name).select_related("file")
    current = (versions.filter(created_at__lte=moment) if moment else versions).order_by("-number").first()
    if version := current or versions.order_by("number").first():
        return version
    known = workspace.uploads.values_list("name", flat=True)
    raise NotFound(
        f"The workspace {workspace} has no upload {name}.{suggestion(name, known)} "
        "Add it on the Uploads page, or with `tierflow upload`."
    )
