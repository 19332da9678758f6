"""Finding what uses a dataset or an upload. The apps that depend on this one respond to the signals."""

from dataclasses import dataclass
from typing import Any

from django.dispatch import Signal

from workspaces.models import Workspace

uses_wanted = Signal()
"""Sent with `workspace` and `code`. Each receiver returns a list of Use, from that workspace alone."""
published_users_wanted = Signal()
"""Sent with `workspace`, and `dataset` or `upload`. Each receiver returns the codes of DTPs."""
columns_changing = Signal()
"""Sent with `workspace`, and `dataset` or `upload`, just before its columns may change."""
queries_changed = Signal()
"""Sent with the arguments of `following.follow_queries`. The receiver returns Followed."""
typology_chosen = Signal()
"""Sent with `actor`, `activity_id` and `typology`, to make that activity write this typology of its target."""


@dataclass(frozen=True, slots=True)
class Use:
    dtp_id: int
    dtp: str
    activity_id: int | None
    """None if the DTP itself reads the dataset, for example in a loop's query."""
    activity: str
    writes: bool
    typology: str = ""
    merges: bool = False

    def __str__(self) -> str:
        return f"{self.dtp}/{self.activity}" if self.activity else self.dtp


def uses_of(workspace: Workspace, code: str) -> list[Use]:
    answers: list[tuple[object, Any]] = list(uses_wanted.send(Workspace, workspace=workspace, code=code))
    return [use for _, uses in answers for use in uses]


def published_users_of(workspace: Workspace, dataset: str = "", upload: str = "") -> list[str]:
    """Return the codes of the DTPs whose live versions use the dataset or the upload."""
    answers: list[tuple[object, Any]] = list(
        published_users_wanted.send(Workspace, workspace=workspace, dataset=dataset, upload=upload)
    )
    return [code for _, codes in answers for code in codes]
