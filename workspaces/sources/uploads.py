"""Named, versioned files that loadings read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet

from workspaces import audit
from workspaces.datasets.uses import columns_changing, published_users_of
from workspaces.errors import Forbidden, NotFound, Refusal, suggestion
from workspaces.files.options import (
    MAX_STORED_BYTES,
    Progress,
    ReadOptions,
    UnreadableFile,
    check_size,
    ignore_progress,
)
from workspaces.files.parsing.cells import Source
from workspaces.files.parsing.header_names import match_names, plain_names
from workspaces.files.readers.opening import open_source
from workspaces.files.reading import ColumnPlan, Reading, inferred_plan
from workspaces.files.storage import store
from workspaces.models import StoredFile, Upload, UploadVersion, User, Workspace
from workspaces.permissions import Action, may, require
from workspaces.sources.upload_columns import headers_of
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted, listed


def check_upload_name(name: str) -> None:
    if not re.fullmatch(r"\w([\w .-]{0,61}\w)?", name):
        raise Refusal(f"{name!r} is not a valid upload name. Use up to 63 letters, digits, spaces and _ . -")


def require_may_change(actor: User, workspace: Workspace, name: str) -> None:
    """Raise unless the actor may change the upload. If production reads it, that requires an admin."""
    require(actor, Action.EDIT, workspace)
    if not may(actor, Action.ADMINISTER, workspace) and published_users_of(workspace, upload=name):
        raise Forbidden(
            f"{actor} lacks permission to change the upload {name}, which production reads. "
            "Ask a workspace admin, or use another name."
        )


@dataclass(frozen=True)
class Waivers:
    """The checks of a new version that the user has switched off."""

    allow_data_loss: bool = False
    """The new version may have no rows, or lack columns of the current version."""
    start_over: bool = False
    """The new version does not keep the current version's options and types."""


NO_WAIVERS = Waivers()


def understand_upload(
    workspace: Workspace,
    path: Path,
    file_name: str,
    options: ReadOptions,
    name: str = "",
    waivers: Waivers = NO_WAIVERS,
    progress: Progress = ignore_progress,
) -> Reading:
    """Work out how the file would be read as the next version of the upload with this name."""
    current = _versions(workspace, name).order_by("-number").first()
    previous = None if waivers.start_over else current
    with _mentioning_inheritance(previous):
        source = open_source(path, file_name, _inherited(options, previous, path))
        check_size(file_name, path.stat().st_size, MAX_STORED_BYTES)
        plan = inferred_plan(source, progress)
    if current:
        known = _known_columns(source, plan, current)
        missing = [header or name for name, (_, header) in headers_of(current).items() if name not in known.values()]
        if missing and not waivers.allow_data_loss:
            raise UnreadableFile(
                f"{file_name} lacks {listed(missing)}, which version {current.number} of {name} has. Its header is: "
                f"{', '.join(filter(None, source.header))}. Correct the file, or use {_allow_data_loss()}."
            )
        if previous:
            plan = _with_known_columns(plan, known, previous, options)
    return Reading(source, plan, workspace.timezone)


def _allow_data_loss() -> str:
    return option("allow_data_loss", True, label="Allow missing columns or no rows")


@contextmanager
def _mentioning_inheritance(previous: UploadVersion | None) -> Iterator[None]:
    """Add to a reading error that the options and types came from the previous version."""
    try:
        yield
    except UnreadableFile as refusal:
        if previous:
            advice = f"It was read with the options and types of version {previous.number}."
            refusal.args = (f"{refusal} {advice} To drop them, use {option('start_over', True)}.",)
        raise


def _inherited(options: ReadOptions, previous: UploadVersion | None, path: Path) -> ReadOptions:
    merged = ReadOptions(**(previous.kept_options if previous else {}) | options.document())
    if merged.encoding and not options.encoding:
        # A legacy code page accepts any bytes, so it would garble a file that is now saved as Unicode.
        with suppress(UnreadableFile):
            found = open_source(path, "", replace(merged, encoding="")).options.encoding
            if found.lower().startswith("utf"):
                return replace(merged, encoding="")
    return merged


def _known_columns(source: Source, plan: ColumnPlan, version: UploadVersion) -> dict[int, str]:
    """Map positions in the new file to the names of the same columns in the earlier version."""
    names: dict[str, list[str]] = {}
    for name, (_, header) in headers_of(version).items():
        names.setdefault(header or name, []).append(name)
    headers = {index: source.header[index] or name for index, (name, _) in plan.items()}
    distinct = list(dict.fromkeys(headers.values()))
    same = {distinct[index]: names[header] for index, header in match_names(distinct, names).items()}
    # Headers that are repeated exactly can be told apart only by their order.
    return {index: same[header].pop(0) for index, header in headers.items() if same.get(header)}


def _with_known_columns(
    plan: ColumnPlan, known: dict[int, str], previous: UploadVersion, options: ReadOptions
) -> ColumnPlan:
    chosen = match_names(list(options.types), [name for name, _ in plan.values()]).values()
    new_names = iter(plain_names([name for index, (name, _) in plan.items() if index not in known], known.values()))
    return {
        index: (known[index], column_type if name in chosen else previous.columns[known[index]])
        if index in known
        else (next(new_names), column_type)
        for index, (name, column_type) in plan.items()
    }


def save_upload(
    actor: User,
    workspace: Workspace,
    name: str,
    path: Path,
    file_name: str,
    options: ReadOptions,
    progress: Progress = ignore_progress,
    waivers: Waivers = NO_WAIVERS,
) -> UploadVersion:
    require_may_change(actor, workspace, name)
    check_upload_name(name)
    previous = None if waivers.start_over else _versions(workspace, name).order_by("-number").first()
    reading = understand_upload(workspace, path, file_name, options, name, waivers, progress)
    with _mentioning_inheritance(previous):
        count = reading.check(progress)
    if not count and not waivers.allow_data_loss:
        raise Refusal(
            f"{file_name} has no rows, so loadings would load none. If that is intended, use {_allow_data_loss()}."
        )
    # A layout or an encoding that was only detected is detected again. What 1.500 or 03/04 means must not change.
    kept = reading.conventions() | (previous.kept_options if previous else {}) | replace(options, types={}).document()
    progress("Storing the file", 1)
    with transaction.atomic(), path.open("rb") as file:
        return _add_version(
            actor,
            workspace,
            name,
            f"from {file_name}",
            file=store(workspace, file, file_name, path.stat().st_size),
            options=replace(reading.source.options, types={}).document(),
            kept_options=kept,
            columns=reading.types,
            headers={each.name: (each.index, reading.source.header[each.index]) for each in reading.columns},
            notes=reading.notes(),
            rows=count,
        )


@transaction.atomic
def restore_version(actor: User, workspace: Workspace, name: str, number: int) -> UploadVersion:
    """Make an earlier version current again. It becomes a new version, so that each run keeps the one that it read."""
    require_may_change(actor, workspace, name)
    current = version_at(workspace, name)
    if not 0 < number <= current.number:
        raise NotFound(f"The upload {name} has no version {number}. Its newest is {current.number}.")
    if number == current.number:
        raise Refusal(f"Version {number} of {name} is already the current one.")
    earlier = _versions(workspace, name).get(number=number)
    same = {key: getattr(earlier, key) for key in ("file", "options", "kept_options", "columns", "headers", "rows")}
    return _add_version(
        actor, workspace, name, f"restored from {number}", notes=[f"It restores version {number}."], **same
    )


def _add_version(actor: User, workspace: Workspace, name: str, origin: str, **fields: Any) -> UploadVersion:
    upload, _ = Upload.objects.select_for_update().get_or_create(workspace=workspace, name=name)
    columns_changing.send(Workspace, workspace=workspace, upload=name)
    number = upload.versions.aggregate(last=Max("number", default=0))["last"] + 1
    audit.record(actor, "upload.save", name, workspace, f"Version {number}, {origin}.")
    return upload.versions.create(number=number, author=str(actor), **fields)


def stored_line(version: UploadVersion) -> str:
    rows, columns = counted(version.rows, "row"), ", ".join(version.columns)
    stored = f"Stored version {version.number} of {version.upload}: {rows} with the columns {columns}."
    return "\n".join([stored, *version.notes])


@transaction.atomic
def delete_upload(actor: User, upload: Upload) -> None:
    require_may_change(actor, upload.workspace, upload.name)
    audit.record(actor, "upload.delete", upload, upload.workspace)
    columns_changing.send(Workspace, workspace=upload.workspace, upload=upload.name)
    StoredFile.objects.filter(versions__upload=upload).delete()
    upload.delete()


def _versions(workspace: Workspace, name: str) -> QuerySet[UploadVersion]:
    return UploadVersion.objects.filter(upload__workspace=workspace, upload__name=name).select_related("file")


def version_at(workspace: Workspace, name: str, moment: datetime | None = None) -> UploadVersion:
    """Return the version that was current at that moment, or the first one if all are newer."""
    versions = _versions(workspace, name)
    current = (versions.filter(created_at__lte=moment) if moment else versions).order_by("-number").first()
    if version := current or versions.order_by("number").first():
        return version
    known = workspace.uploads.values_list("name", flat=True)
    raise NotFound(
        f"The workspace {workspace} has no upload {name}.{suggestion(name, known)} "
        "Add it on the Uploads tab, or with `tierflow upload`."
    )
