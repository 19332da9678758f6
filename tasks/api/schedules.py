"""Operations on calendars, and on the state of schedules and triggers. A DTP's definition contains those two."""

from datetime import date, datetime
from typing import Annotated, Literal

from ninja import Query
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for, workspace_for
from tasks.api.paging import Page, Window, given, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Edit, Number, ResponseModel, Stored
from tasks.models import Dtp
from tasks.production.schedule_status import ScheduleStatus, schedule_status
from tasks.production.schedules import set_paused
from tasks.schema.starts import TriggerSpec
from workspaces import calendars
from workspaces.calendars import CalendarSpec
from workspaces.permissions import Action
from workspaces.utilities.working_days import days_of_month

endpoints = Endpoints("Schedules")


class CalendarDetail(ResponseModel):
    revision: int = Field(description="It increases with every change to the workspace's settings.")
    definition: Stored[CalendarSpec]


class DaysOff(ResponseModel):
    days: dict[date, str] = Field(description="Each day that is not a working day, with the reason.")


class PatternState(ResponseModel):
    pattern: str
    files: list[str] = Field(description="The first of its new files. Empty while it is missing.")


class TriggerState(ResponseModel):
    definition: Stored[TriggerSpec]
    text: str
    problem: str
    polled_at: datetime | None
    patterns: list[PatternState]


class ScheduleState(ResponseModel):
    state: Literal["none", "paused", "blocked", "active"]
    problem: str
    schedule: str | None = Field(description="In words.")
    next_slot: datetime | None
    triggers: list[TriggerState]
    deadline: str | None = Field(description="In words.")
    next_deadline: datetime | None


class EventSummary(ResponseModel):
    id: int
    text: str
    noticed_at: datetime
    run_id: int | None
    dropped: str = Field(description="Why it gets no run.")


@endpoints.get("workspaces/{slug:workspace}/calendar", response=CalendarDetail)
def read_calendar(request: Request, workspace: str) -> Answer:
    found = workspace_for(request, workspace)
    return {"revision": found.revision, "definition": calendars.calendar_document(found)}


@endpoints.put("workspaces/{slug:workspace}/calendar", response=CalendarDetail)
def save_calendar(request: Request, workspace: str, body: Edit[CalendarSpec]) -> Answer:
    """Replace the calendar. Schedules follow at once, and existing runs keep the one that they started with."""
    found = workspace_for(request, workspace, Action.ADMINISTER)
    calendars.save_calendar(request.auth, found, body.definition, body.revision)
    return read_calendar(request, workspace)


@endpoints.get("workspaces/{slug:workspace}/calendar/days-off", response=DaysOff)
def list_days_off(request: Request, workspace: str, year: Annotated[int, Field(ge=1, le=9999)]) -> Answer:
    calendar = workspace_for(request, workspace).working_days
    days = (day for month in range(1, 13) for day in days_of_month(year, month))
    return {"days": {day: reason for day in days if (reason := calendar.reason_off(day))}}


@endpoints.get("dtps/{int:id}/schedule", response=ScheduleState)
def read_schedule(request: Request, id: int) -> ScheduleStatus:
    """Return the schedule, triggers and deadline that production follows, with the files that are still missing."""
    return schedule_status(row_for(request, Dtp, id))


@endpoints.post("dtps/{int:id}/schedule/pause", response=ScheduleState)
def pause_schedule(request: Request, id: int) -> ScheduleStatus:
    """Pause the schedule and the triggers. The slots and events of the pause never run."""
    set_paused(request.auth, row_for(request, Dtp, id, Action.RUN), True)
    return read_schedule(request, id)


@endpoints.post("dtps/{int:id}/schedule/resume", response=ScheduleState)
def resume_schedule(request: Request, id: int) -> ScheduleStatus:
    set_paused(request.auth, row_for(request, Dtp, id, Action.RUN), False)
    return read_schedule(request, id)


@endpoints.get("dtps/{int:id}/events", response=Page[EventSummary])
def list_events(request: Request, id: int, window: Query[Window], run: Number | None = None) -> Answer:
    """List the events that the DTP's triggers have noticed, newest first."""
    return page_of(request, row_for(request, Dtp, id).events.filter(**given(run_id=run)), window, newest_first=True)
