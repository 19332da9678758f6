"""Operations on the stewards of a dataset."""

from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Report
from workspaces.accounts.members import display_name
from workspaces.accounts.stewards import set_stewards, stewards_of
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.spec import Exact, Spec

endpoints = Endpoints("Datasets")


class Stewards(Spec):
    stewards: list[Exact] = Field(description="Each is a user's name, or `group` and a group's name.")


@endpoints.get("datasets/{int:id}/stewards", response=Stewards)
def read_stewards(request: Request, id: int) -> Answer:
    dataset = row_for(request, Dataset, id)
    return {"stewards": list(map(display_name, stewards_of(dataset.workspace, dataset.code)))}


@endpoints.put("datasets/{int:id}/stewards", response=Report)
def save_stewards(request: Request, id: int, body: Stewards) -> Answer:
    """Replace the stewards, who may load and edit the dataset's rows in both environments."""
    dataset = row_for(request, Dataset, id, Action.ADMINISTER)
    return {"changes": set_stewards(request.auth, dataset.workspace, dataset.code, body.stewards)}
