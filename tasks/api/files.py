"""Loading and uploading files. Their libraries are imported when the first one is handled."""

from typing import Annotated, Literal

from ninja import Query
from pydantic import BaseModel, Field

from tasks.api.auth import Request
from tasks.api.bodies import TAKES_FILE, received_file
from tasks.api.lookups import workspace_for
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Env, Report
from workspaces.errors import Refusal
from workspaces.files.options import MAX_FILE_BYTES, MAX_STORED_BYTES, ReadOptions
from workspaces.management.files import reading_options
from workspaces.permissions import Action, require_loader
from workspaces.spec import Exact

endpoints = Endpoints("Data")


class ReadParameters(BaseModel):
    """Options for reading a file. Omitted options are detected from the file."""

    file_name: str = Field(default="the file", min_length=1, max_length=200, description="For messages and the audit.")
    null: str | None = Field(default=None, description="Text that stands for a missing value, such as NA.")
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    separator: str | None = Field(default=None, description="One character, or tab.")
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    no_header: bool | None = Field(default=None, description="The file has no column names.")
    skip_last: int | None = Field(
        default=None, description="How many rows to leave out at the end, besides blank ones."
    )
    ignore_column: list[str] = Field(default=[], description="Columns to leave out.")
    timezone: str | None = Field(default=None, description="For times with no offset. Default: the workspace's.")
    type: list[str] = Field(default=[], description="COLUMN=TYPE, in place of an inferred type.")

    def options(self) -> ReadOptions:
        return reading_options(self.model_dump())


class LoadParameters(ReadParameters):
    dataset: Exact = Field(description="The dataset's code. A dataset that does not exist is created from the file.")
    env: Env = None
    typology: str = ""
    append: bool = False
    replace_by: Annotated[
        list[str],
        Field(
            description="Replace only rows whose values in these columns occur in the file. Repeat it, or use commas."
        ),
    ] = []
    allow_data_loss: bool = Field(default=False, description="Let a file with no rows replace the rows.")


class UploadParameters(ReadParameters):
    allow_data_loss: bool = Field(default=False, description="Accept a file with no rows, or that lacks a column.")
    start_over: bool = Field(default=False, description="Do not keep the current version's options and types.")


@endpoints.post("workspaces/{slug:workspace}/loads", response=Report, openapi_extra=TAKES_FILE)
def load_file(request: Request, workspace: str, query: Query[LoadParameters]) -> Answer:
    """Replace a dataset's rows with those of the CSV, TSV, XLSX or Parquet file in the body, all or nothing."""
    from workspaces.loads import loading

    home = workspace_for(request, workspace)
    environment = home.environment(query.env)
    require_loader(request.auth, home, environment, query.dataset)
    if query.append and query.replace_by:
        raise Refusal("Give append or replace_by, but not both.")
    load = loading.Load(
        home, environment, query.dataset, query.typology, query.append, tuple(query.replace_by), query.allow_data_loss
    )
    with received_file(request, MAX_FILE_BYTES) as path:
        return {"changes": loading.load_file(request.auth, load, path, query.file_name, query.options())}


@endpoints.post("workspaces/{slug:workspace}/uploads", response=Report, openapi_extra=TAKES_FILE)
def upload_file(request: Request, workspace: str, name: str, query: Query[UploadParameters]) -> Answer:
    """Store the file in the body as a new version of an upload, which loadings read."""
    from workspaces.sources.uploads import Waivers, save_upload, stored_line

    home = workspace_for(request, workspace, Action.EDIT)
    waivers = Waivers(query.allow_data_loss, query.start_over)
    with received_file(request, MAX_STORED_BYTES) as path:
        version = save_upload(request.auth, home, name, path, query.file_name, query.options(), waivers=waivers)
    return {"changes": stored_line(version).splitlines()}


@endpoints.post("workspaces/{slug:workspace}/uploads/restore", response=Report)
def restore_upload(request: Request, workspace: str, name: str, version: int) -> Answer:
    """Make an earlier version of an upload current again. It is added as a new version."""
    from workspaces.sources.uploads import restore_version, stored_line

    home = workspace_for(request, workspace, Action.EDIT)
    return {"changes": stored_line(restore_version(request.auth, home, name, version)).splitlines()}
