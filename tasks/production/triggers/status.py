"""What each of a DTP's triggers is waiting for, for pages, the API and commands."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tasks.models import Dtp, Trigger
from tasks.production.triggers.changes import may_read
from workspaces.models import Dataset, Environment
from workspaces.utilities.phrases import counted


@dataclass(frozen=True)
class Pattern:
    pattern: str
    files: list[str]
    """The first of the new files that match it. Empty while it is missing."""


@dataclass(frozen=True)
class TriggerStatus:
    definition: dict[str, Any]
    text: str
    problem: str
    polled_at: datetime | None
    patterns: list[Pattern]


def trigger_statuses(dtp: Dtp) -> list[TriggerStatus]:
    return [
        TriggerStatus(
            trigger.document,
            describe_trigger(trigger.document),
            problem_of(trigger),
            trigger.polled_at,
            patterns_of(trigger),
        )
        for trigger in dtp.triggers.order_by("pk")
    ]


def describe_trigger(document: Mapping[str, Any]) -> str:
    if "dataset" in document:
        typology = f" ({document['typology']})" if "typology" in document else ""
        return f"When the dataset {document['dataset']}{typology} changes"
    if "upload" in document:
        return f"When the upload {document['upload']} gets a new version"
    if "dtp" in document:
        return f"When the DTP {document['dtp']} succeeds"
    files = document["files"]
    return f"When files have arrived in {files['connection']} for {counted(len(files['paths']), 'pattern')}"


def problem_of(trigger: Trigger) -> str:
    if trigger.kind == Trigger.Kind.DATASET and not may_read(trigger):
        return f"{trigger.subject} is no longer shared with this workspace, so its changes start nothing."
    if typology := trigger.document.get("typology"):
        # Another workspace, or the publishing of another DTP, can remove it.
        host, _, code = trigger.subject.partition(".")
        watched = Dataset.objects.filter(workspace__code=host, environment=Environment.PROD, code=code)
        if not watched.filter(typologies__contains=[typology]).exists():
            return f"{trigger.subject} has no typology {typology} in production, so this trigger starts nothing."
    return trigger.problem


def patterns_of(trigger: Trigger) -> list[Pattern]:
    written = trigger.document.get("files", {}).get("paths", ())
    return [Pattern(*each) for each in trigger.arrived] or [Pattern(pattern, []) for pattern in written]
