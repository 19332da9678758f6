"""Operations on single activities, so that people who edit different activities do not conflict."""

from functools import partial

from ninja import Query, Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for
from tasks.api.paging import Page, Window, given, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Edit, New, Number, ResponseModel, Stored, WithWarnings, fields_of, warnings_of
from tasks.definition import activities
from tasks.definition.following import save_and_follow
from tasks.definition.store import Saved
from tasks.models import Activity, Dtp
from tasks.schema.spec import ActivitySpec
from variables.spec import Name

endpoints = Endpoints("Activities")
WORK_KEYS = {"loadings", "operations", "call"}


class ActivitySummary(ResponseModel):
    id: int
    dtp_id: int
    code: str
    revision: int


class ActivityDetail(ActivitySummary):
    definition: Stored[ActivitySpec]


class SavedActivity(WithWarnings, ActivityDetail):
    pass


class ActivityEdit(Edit[ActivitySpec]):
    allow_data_loss: bool = Field(default=False, description="For the datasets that take their columns from it.")
    renamed_outputs: dict[Name, Name] = Field(default={}, description="Old names to new. References follow.")
    follow_templates: bool = Field(
        default=True, description="With another template or version, parameters that were not overridden follow it."
    )


def detail(activity: Activity) -> Answer:
    return fields_of(activity, ActivityDetail, definition=activity.document)


def saved(result: Saved) -> Answer:
    assert result.activity
    return detail(result.activity) | warnings_of(result.warnings)


@endpoints.get("dtps/{int:id}/activities", response=Page[ActivitySummary])
def list_activities(request: Request, id: int, window: Query[Window], code: str | None = None) -> Answer:
    found = row_for(request, Dtp, id).activities.filter(**given(code=code))
    return page_of(request, found.defer("document", "uses"), window)


@endpoints.post("dtps/{int:id}/activities", response={201: SavedActivity})
def create_activity(request: Request, id: int, body: New[ActivitySpec]) -> Answer:
    dtp = row_for(request, Dtp, id)
    creating = partial(activities.create_activity, request.auth, dtp, body.definition)
    return saved(save_and_follow(request.auth, dtp.workspace, creating))


@endpoints.get("activities/{int:id}", response=ActivityDetail)
def read_activity(request: Request, id: int) -> Answer:
    return detail(row_for(request, Activity, id))


@endpoints.put("activities/{int:id}", response=SavedActivity)
def save_activity(request: Request, id: int, body: ActivityEdit) -> Answer:
    """Replace the activity. A definition with no loadings, operations or call changes only the keys that it has.

    Another code in the definition renames it, and references follow.
    """
    row, spec = row_for(request, Activity, id), body.definition
    would_lose_work = WORK_KEYS & row.document.keys() and not WORK_KEYS & spec.model_fields_set
    document = spec.over(row.document) if would_lose_work else spec
    options = body.revision, body.renamed_outputs, body.follow_templates
    saving = partial(activities.save_activity, request.auth, row.dtp, row.code, document, *options)
    return saved(save_and_follow(request.auth, row.dtp.workspace, saving, body.allow_data_loss))


@endpoints.delete("activities/{int:id}", response={204: None})
def delete_activity(request: Request, id: int, revision: Number | None = None) -> Status[None]:
    row = row_for(request, Activity, id)
    activities.delete_activity(request.auth, row.dtp, row.code, revision)
    return Status(204, None)
