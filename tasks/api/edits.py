"""Operations that edit the rows of a dataset."""

from collections.abc import Iterator
from contextlib import contextmanager

from tasks.api.auth import Request
from tasks.api.lookups import row_for
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Report
from tasks.documents.errors import Conflict, DefinitionError, Place
from workspaces.edits import saving
from workspaces.edits.comparing import Outcome
from workspaces.edits.spec import RowsEdit
from workspaces.errors import Refusal
from workspaces.models import Dataset
from workspaces.permissions import Action

endpoints = Endpoints("Data")


class StaleRows(Conflict):
    """A conflict whose `stored` has each stale row as it is now, by its position in the request."""

    def __init__(self, refused: saving.EditRefused) -> None:
        Refusal.__init__(self, str(refused))
        self.stored = {str(row.position): row.stored for row in refused.review.having(Outcome.STALE)}
        self.revision = None


@contextmanager
def locating_problems() -> Iterator[None]:
    try:
        yield
    except saving.EditRefused as refused:
        problems = [
            DefinitionError(Place(path=("rows", row.position, *(("after", name) if name else ()))), problem)
            for row in refused.review.rows
            for name, problem in row.problems.items()
        ]
        if not problems:
            raise StaleRows(refused) from None
        raise DefinitionError(problems[0].place, problems[0].problem, problems[1:]) from None


@endpoints.post("datasets/{int:id}/edits", response=Report)
def edit_rows(request: Request, id: int, body: RowsEdit) -> Answer:
    """Add, change and delete rows as one change. It waits for its turn among the runs.

    If a row no longer has the values in `before`, the status is 409 and `stored` has that row, by its position.
    """
    with locating_problems():
        return {"changes": saving.save_edit(request.auth, row_for(request, Dataset, id, Action.WRITE), body)}


@endpoints.post("datasets/{int:id}/edits/review", response=Report)
def review_edit(request: Request, id: int, body: RowsEdit) -> Answer:
    """Check an edit and list what it would change, without changing anything."""
    with locating_problems():
        review = saving.review_edit(request.auth, row_for(request, Dataset, id, Action.WRITE), body)
        return {"changes": saving.require_savable(review).describe_changes(), "warnings": review.notes}
