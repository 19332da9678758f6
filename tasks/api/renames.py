"""Operations that rename a dataset, a column or a DTP. Those of connections are in connections.py."""

from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import workspace_for
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, ResponseModel
from tasks.renaming import renames
from tasks.renaming.plan import Plan
from workspaces.permissions import Action
from workspaces.spec import Exact, Spec

endpoints = Endpoints("Workspaces")


class RenameRequest(Spec):
    kind: renames.Kind
    old: Exact = Field(description="For a column, `dataset.column`.")
    new: Exact
    fingerprint: Exact | None = Field(default=None, description="From the review. It refuses any other changes.")


class NewName(Spec):
    new: Exact


class RewrittenText(ResponseModel):
    place: str
    before: str
    after: str


class RenameReport(ResponseModel):
    edits: list[RewrittenText]
    remaining: list[str] = Field(description="One sentence for each thing that cannot be rewritten.")
    fingerprint: str


def report(plan: Plan) -> Answer:
    edits = [each._asdict() for each in plan.edits]
    return {"edits": edits, "remaining": plan.remaining, "fingerprint": plan.fingerprint}


@endpoints.post("workspaces/{slug:workspace}/renames/review", response=RenameReport)
def review_rename(request: Request, workspace: str, body: RenameRequest) -> Answer:
    """Show what a rename would change, and change nothing."""
    home = workspace_for(request, workspace, Action.EDIT)
    return report(renames.review(request.auth, home, renames.Rename(body.kind, body.old, body.new)))


@endpoints.post("workspaces/{slug:workspace}/renames", response=RenameReport)
def rename(request: Request, workspace: str, body: RenameRequest) -> Answer:
    """Rename a dataset, a column or a DTP, with everything that refers to it."""
    home, wanted = workspace_for(request, workspace, Action.EDIT), renames.Rename(body.kind, body.old, body.new)
    return report(renames.rename(request.auth, home, wanted, body.fingerprint))
