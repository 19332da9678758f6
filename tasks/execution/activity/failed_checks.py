"""Keeping the rows that checks find. They go to the application's database, so a rollback does not remove them."""

from tasks.execution.activity.attempt import Attempt
from tasks.models import FailedCheck
from tasks.operations.base import OffendingRows
from tasks.operations.check import rows_found
from tasks.state.steps import Claim, save_details
from tasks.transaction.record import CheckRecord, Record

MAX_WARNING_CHECKS = 100
MAX_MESSAGE_CHARACTERS = 2000
TOO_MANY = f"Further checks found rows. Only the first {MAX_WARNING_CHECKS} are listed."


def keep_failed_check(attempt: Attempt, found: OffendingRows) -> None:
    watch, claim, earlier = attempt.watch, attempt.claim, attempt.record.setdefault("failed_checks", [])
    message = watch.mask(found.message)[:MAX_MESSAGE_CHARACTERS]
    if found.severity == "warn":
        if len(earlier) >= MAX_WARNING_CHECKS:
            attempt.warn(TOO_MANY)
            return
        attempt.warn(f"{message} ({found.place}): {rows_found(found.total)}.")
    rows = [[value and watch.mask(value) for value in row] for row in found.rows] if watch.masker else found.rows
    # A masked value is no longer a number or a date.
    columns = [(watch.mask(name), kind if rows == found.rows else "text") for name, kind in found.columns]
    # The globals come first, as they decide who may read the rows.
    if save_details(claim, globals_used=watch.globals_used):
        facts = {"place": found.place, "message": message, "severity": found.severity, "count": found.total}
        check = FailedCheck.objects.create(
            run_id=claim.run_id, step_id=claim.id, kept=len(rows), columns=columns, rows=rows, **facts
        )
        earlier.append(CheckRecord(id=check.pk, kept=len(rows), size=found.size, **facts))  # type: ignore[typeddict-item]


def repeat_failed_checks(claim: Claim, record: Record, globals_used: list[str]) -> None:
    """Give a reused result its own copies, so that it warns as the earlier run did."""
    if record.get("failed_checks") and save_details(claim, globals_used=globals_used):
        for entry in record["failed_checks"]:
            facts = {key: value for key, value in entry.items() if key not in ("id", "size")}
            # The earlier run may just have been deleted.
            rows = FailedCheck.objects.filter(pk=entry["id"]).values("columns", "rows").first()
            facts |= rows or {"columns": [], "rows": [], "kept": 0}
            entry["id"] = FailedCheck.objects.create(run_id=claim.run_id, step_id=claim.id, **facts).pk
