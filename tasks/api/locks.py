"""Closing rows with locks, and reopening them."""

from datetime import datetime

from ninja import Query, Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import workspace_for
from tasks.api.paging import Page, Window, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Env, Named, ResponseModel, WithWarnings, fields_of
from workspaces.datasets import row_locks
from workspaces.models import Environment, RowLock
from workspaces.permissions import Action
from workspaces.spec import DatasetCode, Exact, Spec

endpoints = Endpoints("Locks")


class LockChange(Spec):
    name: Exact = Field(max_length=row_locks.MAX_NAME)
    reason: Exact = Field(max_length=row_locks.MAX_TEXT)
    env: Env = None


class NewLock(LockChange):
    where: dict[Exact, list[Exact]] = Field(description="Each column, with the values of which a closed row has one.")
    datasets: list[DatasetCode] = Field(default=[], description="By default all that have the columns, now or later.")


class LockDetail(ResponseModel):
    id: int
    name: str
    environment: Environment
    where: dict[str, list[str]]
    datasets: list[str]
    reason: str
    closed_by: Named
    closed_at: datetime
    reopening_reason: str
    reopened_by: Named | None
    reopened_at: datetime | None


class CreatedLock(LockDetail, WithWarnings):
    pass


@endpoints.get("workspaces/{slug:workspace}/locks", response=Page[LockDetail])
def list_locks(
    request: Request, workspace: str, window: Query[Window], env: Env = None, reopened: bool = False
) -> Answer:
    """List the locks in force, or those that have been reopened."""
    home = workspace_for(request, workspace)
    locks = home.row_locks.filter(environment=home.environment(env), reopened_at__isnull=not reopened)
    return page_of(request, locks.select_related("closed_by", "reopened_by"), window)


@endpoints.post("workspaces/{slug:workspace}/locks", response={201: CreatedLock})
def lock_rows(request: Request, workspace: str, body: NewLock) -> Status[Answer]:
    """Close rows by their values. This waits for the runs and loads that are writing those datasets."""
    home = workspace_for(request, workspace, Action.ADMINISTER)
    lock, (_, *warnings) = row_locks.lock_rows(
        request.auth, home, home.environment(body.env), body.name, body.where, body.reason, body.datasets
    )
    return Status(201, fields_of(lock, CreatedLock, warnings=warnings))


@endpoints.post("workspaces/{slug:workspace}/locks/unlock", response=LockDetail)
def unlock_rows(request: Request, workspace: str, body: LockChange) -> RowLock:
    """Reopen the rows of a lock. The lock stays as a record."""
    home = workspace_for(request, workspace, Action.ADMINISTER)
    lock = row_locks.find_lock(home, home.environment(body.env), body.name)
    row_locks.unlock_rows(request.auth, lock, body.reason)
    return lock
