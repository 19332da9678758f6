"""Running the tests of a release before it goes live."""

from collections.abc import Iterator
from textwrap import indent

from tasks.definition.freezing import freeze
from tasks.models import Dtp, DtpTestResult
from tasks.production.releases import Release
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.utilities.phrases import counted, listed

EXPLAINED = 5


class FailedTests(Refusal):
    def __init__(self, dtp: Dtp, results: list[DtpTestResult]) -> None:
        from tasks.testing.findings import text_of

        self.results = results
        self.summary = (
            f"{dtp} cannot go to production, because {counted(len(results), 'test')} did not pass: {listed(results)}. "
            "Correct the DTP or the tests."
        )
        details = (f"{result}:\n{indent(text_of(result), '  ')}" for result in results[:EXPLAINED])
        super().__init__("\n".join([self.summary, *details]))


def tested_dtps(release: Release) -> list[Dtp]:
    """Return those that have tests, among the DTP and the DTPs that go live with it."""
    dtp, called = release.dtp, release.snapshots.keys() - {release.dtp.code}
    others = dtp.workspace.dtps.filter(code__in=called).order_by("code")
    return [each for each in (dtp, *others) if "tests" in each.document]


def tested_callers(release: Release) -> Iterator[Dtp]:
    """A test runs the saved code, so it says nothing about a caller whose own edits stay in development."""
    for caller in release.callers:
        for dtp in tested_dtps(caller):
            if all(caller.snapshots.get(code) == snapshot.pk for code, snapshot in freeze(dtp).items()):
                yield dtp


def require_passing_tests(actor: User, release: Release, with_callers: bool) -> int:
    """Run the tests, and return their number. Call this outside any transaction."""
    dtps = dict.fromkeys([*tested_dtps(release), *(tested_callers(release) if with_callers else ())])
    if not dtps or (release.is_live and not release.callers):
        return 0
    from tasks.testing.running import finished, start_tests

    results = finished([result for dtp in dtps for result in start_tests(actor, dtp)])
    if failed := [result for result in results if result.state != DtpTestResult.Verdict.PASSED]:
        raise FailedTests(release.dtp, failed)
    return len(results)
