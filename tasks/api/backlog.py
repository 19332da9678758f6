"""Cancelling a schedule's backlog."""

from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, ResponseModel
from tasks.models import Dtp
from tasks.production import backlog
from workspaces.permissions import Action
from workspaces.spec import Spec

endpoints = Endpoints("Runs")


class BacklogChoice(Spec):
    keep_latest: bool = Field(default=False, description="Skip to the latest slot, which still runs.")


class CancelledBacklog(ResponseModel):
    cancelled: int


@endpoints.post("dtps/{int:id}/backlog/cancel", response=CancelledBacklog)
def cancel_backlog(request: Request, id: int, body: BacklogChoice = BacklogChoice()) -> Answer:  # noqa: B008
    """Cancel the DTP's scheduled runs that have not begun, and drop the due slots that have no run yet."""
    return {"cancelled": backlog.cancel_backlog(request.auth, row_for(request, Dtp, id, Action.RUN), body.keep_latest)}
