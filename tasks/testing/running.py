"""Starting tests, waiting for their results, and removing their runs."""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import sha256

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from psycopg.errors import LockNotAvailable

from tasks.debug.copies import drop_copies, lock_copies
from tasks.definition.dtp_tests import Checker, business_date, nameable_datasets
from tasks.definition.dtps import locked_dtp
from tasks.definition.editing import editing
from tasks.definition.structure import missing
from tasks.documents.errors import DefinitionError, Place
from tasks.models import Dtp, DtpTestResult, Run
from tasks.runs.launching import Launch, draft_run
from tasks.runs.waiting import wait_for
from tasks.schema.dtp_tests import MAX_TESTS, DtpTestSpec
from tasks.state.runs import add_runs, complete_cancel, request_cancel
from tasks.testing.findings import Finding
from variables.dates import RunTimes
from workspaces.errors import Busy, Refusal
from workspaces.models import User
from workspaces.permissions import Action, require
from workspaces.utilities.bulk_delete import delete_in_bulk
from workspaces.utilities.supervision import Deadline, checkpoint, supervised
from workspaces.warehouse.connections import connect_as_owner

MAX_RUNNING = 5 * MAX_TESTS
"""In one workspace."""
WAIT_SECONDS = 600
EARLIER_RESULTS_KEPT = timedelta(hours=1)
"""Somebody may still be waiting for a result that a later one has replaced."""


def digest_of(snapshot_id: int | None, test: object) -> str:
    return sha256(json.dumps([snapshot_id, test]).encode()).hexdigest()


def start_tests(actor: User, dtp: Dtp, codes: Collection[str] = ()) -> list[DtpTestResult]:
    """Queue these tests, or all, for the DTP as it is saved. One with a mistake has its verdict at once."""
    require(actor, Action.EDIT, dtp)
    with editing(dtp.workspace) as catalog:
        dtp, outline = locked_dtp(catalog, dtp)
        tests = {test.code: test for test in outline.head.tests}
        for code in (code for code in codes if code not in tests):
            raise Refusal(missing(Place(), "test", code, tests).problem)
        chosen = [test for code, test in tests.items() if code in codes or not codes]
        if active_runs().filter(workspace=dtp.workspace).count() + len(chosen) > MAX_RUNNING:
            raise Busy(f"A workspace can have {MAX_RUNNING:,} tests waiting. Try again when some have ended.")
        checker = Checker(catalog, outline, nameable_datasets(catalog.workspace), is_saving=False)
        results = [draft_result(actor, dtp, test, checker) for test in chosen]
        if runs := [result.run for result in results if result.run]:
            add_runs(runs)
        dtp.refresh_from_db(fields=["snapshot"])
        for result, test in zip(results, chosen, strict=True):
            result.digest = digest_of(dtp.snapshot_id, test.document())
        return DtpTestResult.objects.bulk_create(results)


def draft_result(actor: User, dtp: Dtp, test: DtpTestSpec, checker: Checker) -> DtpTestResult:
    result = DtpTestResult(dtp=dtp, code=test.code, started_by=actor)
    try:
        checker.check(Place(), test)
    except DefinitionError as mistake:
        result.verdict = DtpTestResult.Verdict.INVALID
        result.findings = [Finding(path=list(mistake.place.path), message=mistake.problem)]
        return result
    times = RunTimes.for_business_date(day, dtp.workspace.timezone) if (day := business_date(test)) else None
    run, _ = draft_run(actor, dtp, Launch(None, times, test.parameters, test.only, Run.Trigger.DEBUG))
    run.test = test.document()
    result.run = run
    return result


def active_runs() -> QuerySet[Run]:
    return Run.objects.filter(test__isnull=False, state__in=Run.ACTIVE)


def read_again(results: Iterable[DtpTestResult]) -> list[DtpTestResult]:
    return list(with_runs().filter(pk__in=[each.pk for each in results]).order_by("pk"))


def with_runs() -> QuerySet[DtpTestResult]:
    return DtpTestResult.objects.select_related("dtp", "run", "started_by").defer("dtp__document", "run__test")


def latest_results(dtp: Dtp) -> dict[str, DtpTestResult]:
    latest = dtp.test_results.order_by("code", "-pk").distinct("code").values("pk")
    return {result.code: result for result in with_runs().filter(pk__in=latest)}


def finished(results: Sequence[DtpTestResult]) -> list[DtpTestResult]:
    """Wait for the tests to end, and return their results. If the wait is given up, they are cancelled."""
    run_ids = [result.run_id for result in results if result.run_id]
    too_late = Refusal(f"The tests have not ended within {WAIT_SECONDS // 60} minutes. Check that workers are free.")
    try:
        with supervised(Deadline(WAIT_SECONDS, too_late)):
            for run_id in run_ids:
                wait_for(run_id, checkpoint)
    except (Refusal, KeyboardInterrupt):
        cancel_runs(active_runs().filter(pk__in=run_ids))
        raise
    return read_again(results)


def stop_tests(actor: User, dtp: Dtp) -> None:
    require(actor, Action.EDIT, dtp)
    cancel_runs(active_runs().filter(dtp=dtp))


def cancel_runs(runs: QuerySet[Run]) -> None:
    for run_id in list(runs.values_list("pk", flat=True)):
        request_cancel(Run.objects.filter(pk=run_id))
        complete_cancel(run_id)


def discard_test_runs(now: datetime) -> None:
    """Delete the ended runs of tests with their copies, and the results that later ones have replaced."""
    ended = Run.objects.filter(test__isnull=False).exclude(state__in=Run.ACTIVE)
    for run_id in list(ended.values_list("pk", flat=True)):
        with connect_as_owner() as owner, suppress(LockNotAvailable):
            lock_copies(owner, run_id)
            drop_copies(owner, run_id)
            with transaction.atomic():
                delete_in_bulk(Run.objects.filter(pk=run_id))
    later = DtpTestResult.objects.filter(dtp=OuterRef("dtp"), code=OuterRef("code"), pk__gt=OuterRef("pk"))
    DtpTestResult.objects.filter(Exists(later), run=None, started_at__lt=now - EARLIER_RESULTS_KEPT).delete()
