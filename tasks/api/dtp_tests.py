"""Running a DTP's tests. The tests themselves are the key `tests` of its definition."""

from datetime import datetime
from typing import Literal

from ninja import Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, ResponseModel, Stored
from tasks.models import Dtp, DtpTestResult, Run
from tasks.schema.dtp_tests import MAX_TESTS, DtpTestSpec
from tasks.testing import running
from tasks.testing.drafts import Drafter
from tasks.testing.findings import entry_of
from workspaces.permissions import Action
from workspaces.spec import Exact, Spec

endpoints = Endpoints("Tests")


class RequestedTests(Spec):
    only: tuple[Exact, ...] = Field(default=(), max_length=MAX_TESTS, description="The codes of tests. Empty: all.")
    wait: bool = Field(default=True, description="False: return at once, and read the results later.")


class RowPair(ResponseModel):
    expected: list[str | None] | None
    actual: list[str | None] | None
    different: list[int] = Field(description="The positions of the values that differ.")


class RowDifference(ResponseModel):
    columns: list[str]
    pairs: list[RowPair] = Field(description="The first rows that differ, side by side.")
    equal: int
    missing: int
    unexpected: int


class Finding(ResponseModel):
    path: list[str | int] = Field(description="The keys and list positions that lead to its subject in the test.")
    message: str
    difference: RowDifference | None = None


class DtpTestResultDetail(ResponseModel):
    dtp: str
    code: str
    state: Literal["running", "passed", "failed", "invalid", "cancelled"] = Field(
        description="invalid: the test itself has a mistake."
    )
    started_at: datetime
    seconds: float | None
    findings: list[Finding]
    log: str


class DtpTestResults(ResponseModel):
    passed: bool = Field(description="Whether all of these have passed.")
    results: list[DtpTestResultDetail]


class DraftedTest(ResponseModel):
    definition: Stored[DtpTestSpec]
    notes: list[str] = Field(description="What the test lacks.")


def answer_for(results: list[DtpTestResult]) -> Answer:
    entries = [entry_of(each) | {"started_at": each.started_at} for each in results]
    return {"passed": all(each.state == "passed" for each in results), "results": entries}


@endpoints.post("dtps/{int:id}/tests/run", response=DtpTestResults)
def run_tests(request: Request, id: int, body: RequestedTests = RequestedTests()) -> Answer:  # noqa: B008
    """Run tests of the DTP as it is saved. The status is 200 whether or not they pass."""
    started = running.start_tests(request.auth, row_for(request, Dtp, id, Action.EDIT), body.only)
    return answer_for(running.finished(started) if body.wait else running.read_again(started))


@endpoints.get("dtps/{int:id}/tests/results", response=DtpTestResults)
def read_test_results(request: Request, id: int) -> Answer:
    """Return the latest result of each test that has run."""
    dtp = row_for(request, Dtp, id)
    latest = running.latest_results(dtp)
    return answer_for([latest[test["code"]] for test in dtp.document.get("tests", ()) if test["code"] in latest])


@endpoints.post("dtps/{int:id}/tests/cancel", response={204: None})
def cancel_tests(request: Request, id: int) -> Status[None]:
    running.stop_tests(request.auth, row_for(request, Dtp, id, Action.EDIT))
    return Status(204, None)


@endpoints.get("runs/{int:id}/test-draft", response=DraftedTest)
def draft_test(request: Request, id: int) -> Answer:
    """Make a test from the rows of a debug run. To keep it, add it to the DTP's `tests`."""
    drafter = Drafter(request.auth, row_for(request, Run, id, Action.EDIT))
    return {"definition": drafter.draft().document(), "notes": drafter.notes}
