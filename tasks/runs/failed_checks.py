"""The rows that a run's checks have found. Whoever may read an attempt's log may browse and export them."""

from io import BytesIO
from typing import Any

from django.db.models import QuerySet

from tasks.models import FailedCheck, Run
from tasks.runs.files import without_hidden
from variables.access import hidden_from
from workspaces import audit
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User
from workspaces.permissions import Action, require

Row = list[str | None]


def visible_checks(reader: User, run: Run) -> QuerySet[FailedCheck]:
    """Return the failed checks of the latest attempts, without their rows. Errors come before warnings."""
    checks = without_hidden(reader, run, run.failed_checks.filter(step__superseded=False))
    return checks.select_related("step").defer("rows", "step__record").order_by("severity", "pk")


def rows_of(reader: User, check: FailedCheck, text: str = "") -> list[Row]:
    """Return the kept rows, or those of them that contain a text."""
    require(reader, Action.VIEW, check.run)
    if names := sorted(hidden_from(reader, set(check.step.globals_used), as_of=check.run.frozen_at)):
        raise Forbidden(
            f"The rows are hidden: their activity used {', '.join(names)}, which you have no permission to use."
        )
    wanted = text.casefold()
    return [row for row in check.rows if not wanted or any(wanted in (value or "").casefold() for value in row)]


def export_check(reader: User, check: FailedCheck, format: str) -> BytesIO:
    """Return a file with the kept rows. Its `name` is the one to save it under."""
    # Arrow takes long to import, and most processes never need it.
    import pyarrow as pa

    from workspaces.exports.results import QueryDescription, with_unique_names
    from workspaces.exports.writers import FORMATS

    rows = rows_of(reader, check)
    if format not in FORMATS:
        raise Refusal(f"{format!r} is not a format for an export. Use {', '.join(FORMATS)}.")
    if not check.columns:
        raise Refusal("The check's query has no columns, so there is nothing to export. Select the columns to show.")
    file = BytesIO()
    described = with_unique_names(QueryDescription("", *map(list, zip(*check.columns, strict=True))))
    FORMATS[format](
        file, described, [[pa.array(each, pa.string()) for each in zip(*rows, strict=True)]] if rows else []
    )
    audit.record(reader, "check.export", f"check {check.pk} of run {check.run_id}", check.run.workspace)
    file.seek(0)
    file.name = f"run_{check.run_id}_check_{check.pk}.{format}"
    return file


def entry_of_check(check: FailedCheck) -> dict[str, Any]:
    own = {key: getattr(check, key) for key in ("id", "place", "message", "severity", "count", "kept")}
    return own | {"dtp": check.step.dtp, "activity": check.step.code, "attempt_id": check.step_id}
