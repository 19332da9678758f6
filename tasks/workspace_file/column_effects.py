"""What an import's changes of columns would lose and affect. Both are worked out from what is stored now."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tasks.workspace_file.contents import after_renames
from tasks.workspace_file.renames import Entry
from tasks.workspace_file.report import Report, first_of
from tasks.workspace_file.state import Item
from workspaces.datasets.dry_runs import RowsNotRead, predict_losses
from workspaces.models import Dataset, User
from workspaces.utilities.phrases import listed
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site

MAX_EFFECTS = 20


class Reshaping(NamedTuple):
    old: Dataset
    new: Dataset | None
    renames: dict[str, str]

    @property
    def columns(self) -> list[str]:
        """The columns that are dropped, renamed or given another type."""
        kept = self.new.columns if self.new else {}
        return [name for name, kind in self.old.columns.items() if name in self.renames or kept.get(name) != kind]


def reshapings(old: Mapping[str, Dataset], new: Mapping[str, Dataset], renames: Sequence[Entry]) -> Iterator[Reshaping]:
    for dataset in sorted(old.values(), key=str):
        code = after_renames(Item("dataset", dataset.code), renames).code
        each = Reshaping(dataset, new.get(code), {entry.old: entry.new for entry in renames if entry.dataset == code})
        if each.columns or not each.new or each.new.typologies != dataset.typologies:
            yield each


def report_effects(actor: User, owner: Connection, reshaping: Reshaping, report: Report) -> None:
    """Add the losses and the effects to the report."""
    # Lineage takes long to import, and most imports change no column.
    from tasks.lineage.report import effects_of

    old, new, renames = reshaping
    try:
        site = Site.of(old.workspace, old.environment)
        report.losses += [] if old.view else predict_losses(owner, site, old.code, new, renames)
    except RowsNotRead:
        report.losses.append(f"The dataset {old} may lose values. It is too large or too busy to count them now.")
    if lines := effects_of(actor, old, reshaping.columns) if reshaping.columns else []:
        subject = f"Changing {listed(reshaping.columns)} in {old}" if new else f"Deleting {old}"
        shown = first_of(lines, MAX_EFFECTS, "There are {} more. See its lineage.")
        report.effects.append("\n  ".join([f"{subject} affects:", *shown]))
