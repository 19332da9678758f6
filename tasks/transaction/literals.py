"""Refusing literals in an author's SQL that PostgreSQL would misread as dates.

No DateStyle refuses '31.03.26', and a timestamp ignores an offset. Only PostgreSQL knows whether a literal is a date or
text, so a statement that has such a literal is first planned with a placeholder that fails as a date.
"""

import json
import re
from datetime import datetime
from zoneinfo import ZoneInfo

from tasks.transaction.statements import DISCARDING_ROWS, FilledCode, Statement
from workspaces.warehouse.names import literal

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
GAP = r"[-./, ]{1,2}"
SHORT_DATE = (
    rf"(?:\d\d?{GAP}\d\d?{GAP}|\d\d?(?:{GAP})?{MONTH}(?:{GAP})?|{MONTH}{GAP}\d\d?{GAP})\d\d?"
    r"|\d\d(?:0[1-9]|1[0-2])[0-3]\d"
)
AMBIGUOUS_LITERAL = re.compile(
    rf"'\s*(?:(?P<short>(?:{SHORT_DATE})(?:,?[ T][^']{{0,40}})?)"
    r"|(?P<zoned>\d{4}-?\d\d-?\d\d[ T][\d:.]+ ?(?:Z|UTC|[-+][\d:]+)))\s*'",
    re.IGNORECASE,
)


def probes(sql: Statement, timezone: str) -> list[Statement]:
    """Return the check that must run before this statement, if the statement has an ambiguous literal."""
    messages: dict[str, str] = {}

    def replace(found: re.Match[str]) -> str:
        number = len(messages)
        if found["short"]:
            placeholder = f"tierflow {number} tierflow"
            message = "is not an ISO date. Write it like 2026-03-31, or convert it with to_date and its format."
        elif _is_local(found["zoned"], timezone):
            return found[0]
        else:
            # Just inside the range of timestamptz, and outside that of date and timestamp.
            placeholder = f"4714-11-23 23:00:00.{number:06}-15 BC"
            message = "would lose its offset. Add ::timestamptz after it, which takes it to the workspace's zone."
        messages[placeholder] = f"{found[0]} {message}"
        return f"'{placeholder}'"

    parts = [AMBIGUOUS_LITERAL.sub(replace, part.text) if isinstance(part, FilledCode) else part for part in sql.parts]
    if not messages:
        return []
    statement = "".join(parts).removeprefix(DISCARDING_ROWS)
    return [
        Statement(
            sql.where(None),
            [f"select tierflow.probe_literals({literal(statement)}, {literal(json.dumps(messages))})"],
        )
    ]


def _is_local(text: str, timezone: str) -> bool:
    """Return whether the offset is the workspace's own, so that nothing is lost without it."""
    try:
        moment = datetime.fromisoformat(text.upper().replace("UTC", "Z"))
        return moment.utcoffset() == moment.astimezone(ZoneInfo(timezone)).utcoffset()
    except (ValueError, OverflowError):
        return False
