"""The profile of a dataset's columns."""

from typing import Literal

from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, ResponseModel
from workspaces.models import Dataset
from workspaces.profiles import Basis, profile_of

endpoints = Endpoints("Data")


class HistogramBar(ResponseModel):
    low: str | None = Field(description="The smallest value in the bar, if it has rows.")
    high: str | None
    rows: int


class ColumnSummary(ResponseModel):
    name: str
    empty: int = Field(description="How many of the examined rows have NULL or an empty text.")
    distinct: int
    minimum: str | None
    maximum: str | None
    histogram_of: Literal["ranges", "values"] = Field(description="Ranges of equal width, or the commonest values.")
    histogram: list[HistogramBar]


class DatasetProfile(ResponseModel):
    basis: Basis = Field(description="Which rows were examined. Every figure describes only those.")
    rows: int = Field(description="How many rows were examined.")
    estimated_rows: int | None = Field(description="For a sample: about how many rows the dataset has.")
    columns: list[ColumnSummary]


@endpoints.get("datasets/{int:id}/profile", response=DatasetProfile)
def read_profile(request: Request, id: int) -> Answer:
    """Summarise the values of each column. A large dataset is sampled."""
    profile = profile_of(row_for(request, Dataset, id))
    return {name: getattr(profile, name) for name in DatasetProfile.model_fields}
