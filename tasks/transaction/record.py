"""What an attempt leaves behind."""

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


class Record(TypedDict, total=False):
    parameters: dict[str, ParameterRecord]
    code: dict[str, str]
    """By place, as it ran."""
    rows: dict[str, int]
    """By place, how many rows it touched."""
    outputs: dict[str, str]
    variables: list[SetVariable]
    warnings: list[str]
    dtp_parameters: dict[str, tuple[str, bool]]
    """Those that it used: the value, and whether a launch or a call chose it. The look-back compares them."""


@dataclass(slots=True)
class Outcome:
    state: Literal["succeeded", "skipped", "failed", "cancelled", "lost"]
    """An attempt is lost when a worker or a connection ended under it. That uses up no retry."""
    error: str = ""
    record: Record = field(default_factory=Record)
    globals_used: list[str] = field(default_factory=list)


class PendingReceipt(TypedDict):
    """All that is known before the last statements run. It goes into the receipt."""

    record: Record
    globals_used: list[str]
    tallies: list[str | None]
    """For each of the last statements, the place that its rows count for."""
    declared: list[str]


def add_row_counts(record: Record, tallies: list[str | None], counts: list[int | None]) -> None:
    for place, count in zip(tallies, counts, strict=True):
        if place and count is not None:
            rows = record.setdefault("rows", {})
            rows[place] = rows.get(place, 0) + count


def committed(draft: PendingReceipt, result: dict[str, Any]) -> Outcome:
    record = draft["record"]
    add_row_counts(record, draft["tallies"], result["counts"])
    for name, value in result["outputs"].items():
        if name not in draft["declared"]:
            record.setdefault("warnings", []).append(f"setv of {name} was ignored: no such output is declared.")
        elif value is not None:
            record.setdefault("outputs", {})[name] = value
    return Outcome("succeeded", "", record, draft["globals_used"])


def from_receipt(content: str) -> Outcome:
    result, _, draft = content.partition("\n")
    return committed(json.loads(draft), json.loads(result))
