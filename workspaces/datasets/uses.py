"""Finding what uses a dataset or an upload. The apps that depend on this one respond to the signals."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.dispatch import Signal

from workspaces.models import Dataset, User, Workspace

uses_wanted = Signal()
"""Sent with `workspace` and `code`. Each receiver returns a list of Use, from that workspace alone."""
published_users_wanted = Signal()
"""Sent with `workspace`, and `dataset` or `upload`. Each receiver returns the codes of DTPs."""
columns_changing = Signal()
"""Sent with `workspace`, and `dataset` or `upload`, just before its columns may change."""
queries_changed = Signal()
"""Sent with the arguments of `following.follow_queries`. The receiver returns Followed."""
effects_wanted = Signal()
"""Sent with `reader`, `dataset` and `columns`. Each receiver returns sentences."""
rewriting_wanted = Signal()
"""Sent with `reader`, `dataset`, and a column's `old` and `new` name. The receiver returns the plan of that rename."""
column_renaming = Signal()
"""Sent with `change`, `actor`, `recorded`, `dataset`, `old` and `new`. The receiver renames, and returns sentences."""
file_rows_wanted = Signal()
"""Sent with `site`, `table` and `selection` of a file dataset. The receiver returns those rows as a Sample."""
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
    watches: bool = False
    """Whether a change of the dataset starts the DTP."""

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


def effects_of_changing(reader: User, dataset: Dataset, columns: Collection[str]) -> list[str]:
    """Return a sentence for each thing that depends on these columns, without names that the reader may not see."""
    answers: list[tuple[object, Any]] = list(
        effects_wanted.send(Dataset, reader=reader, dataset=dataset, columns=columns)
    )
    return [line for _, lines in answers for line in lines]
