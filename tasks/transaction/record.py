"""The record and the outcome of an attempt."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict


class ParameterRecord(TypedDict):
    value: str
    origin: str
    run: NotRequired[int]


class SetVariable(TypedDict):
    name: str
    value: str
    scope: str


class CheckRecord(TypedDict):
    """A check that found rows. Its FailedCheck has the rows."""

    id: int
    place: str
    message: str
    severity: str
    count: int
    kept: int
    size: int
    """The bytes of the kept rows."""


class Versions(TypedDict):
    """The id of each part's version, keyed by `schema.dataset` and then by typology."""

    read: dict[str, dict[str, int]]
    written: dict[str, dict[str, int]]


class Record(TypedDict, total=False):
    parameters: dict[str, ParameterRecord]
    code: dict[str, str]
    """The code as it ran, keyed by place."""
    rows: dict[str, int]
    """The number of rows changed, keyed by place."""
    outputs: dict[str, str]
    variables: list[SetVariable]
    warnings: list[str]
    failed_checks: list[CheckRecord]
    versions: Versions
    uploads: dict[str, int]
    """The number of each upload's version that was read, keyed by the upload's name."""
    copying_seconds: float
    """The time spent on making columnar copies."""
    files: list[str]
    """The first files that each loading from a store has read. The log names them all."""
    has_deliveries: bool
    """Whether it exported files that must be delivered before its followers start."""
    reused: int
    """The run whose result was kept, if the activity did not run again."""
    dtp_parameters: dict[str, tuple[str, bool]]
    """The value of each DTP parameter used, and whether a launch or a call chose it. The look-back compares these."""


@dataclass(slots=True)
class Outcome:
    state: Literal["succeeded", "skipped", "failed", "cancelled", "lost"]
    """An attempt is lost if its worker or its connection ends while it runs. That does not use a retry."""
    error: str = ""
    record: Record = field(default_factory=Record)
    globals_used: list[str] = field(default_factory=list)


class PendingReceipt(TypedDict):
    """The part of the receipt that is known before the last statements run."""

    record: Record
    globals_used: list[str]
    tallies: list[str | None]
    """For each of the last statements, the place under which its rows are counted."""
    declared: list[str]


def add_row_counts(record: Record, tallies: list[str | None], counts: list[int | None]) -> None:
    for place, count in zip(tallies, counts, strict=True):
        if place and count is not None:
            rows = record.setdefault("rows", {})
            rows[place] = rows.get(place, 0) + count


def committed(draft: PendingReceipt, result: dict[str, Any]) -> Outcome:
    record = draft["record"]
    add_row_counts(record, draft["tallies"], result["counts"])
    if any(result.get("versions", {}).values()):
        record["versions"] = result["versions"]
    for name, value in result["outputs"].items():
        if name not in draft["declared"]:
            record.setdefault("warnings", []).append(f"setv of {name} was ignored: no such output is declared.")
        elif value is not None:
            record.setdefault("outputs", {})[name] = value
    return Outcome("succeeded", "", record, draft["globals_used"])


def from_receipt(content: str) -> Outcome:
    result, _, draft = content.partition("\n")
    return committed(json.loads(draft), json.loads(result))
