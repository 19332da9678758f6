"""What an import did or would do, and its text for a terminal or the log of a CI job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tasks.documents.errors import DefinitionWarning
from tasks.workspace_file.differences import Difference
from workspaces.errors import Refusal
from workspaces.models import Workspace
from workspaces.utilities.option_names import option

MAX_WARNINGS = 100
MAX_LEFT_BEHIND = 50


@dataclass
class Report:
    workspace: Workspace
    changes: list[str] = field(default_factory=list)
    """One sentence for each change. Empty if the workspace already matched the file."""
    warnings: list[str] = field(default_factory=list)
    notices: list[DefinitionWarning] = field(default_factory=list)
    """The warnings about DTPs, with their places."""
    left_behind: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    """The changes by others that the import undoes."""
    dry_run: bool = False
    """Only a dry run has the fields below."""
    differences: list[Difference] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)
    fingerprint: str = ""
    refusal: Refusal | None = None
    """Why the import would be refused, although the file is valid."""

    def lines(self) -> Iterator[str]:
        """The refusal is not among them, and neither is what it lists."""
        for difference in self.differences:
            yield f"{difference.diff}\n"
        if self.dry_run:
            yield f"This is a dry run, so nothing was changed.{' The import would report:' if self.changes else ''}"
        yield from self.changes or [f"Nothing changed: the workspace {self.workspace} already matches the file."]
        yield from self.effects
        if not self.refusal:
            yield from (f"Data loss: {each}" for each in self.losses)
            yield from (f"Overwritten: {each}" for each in self.conflicts)
        if self.left_behind:
            yield f"The file does not have these, and they stay. To remove them, use {option('prune', True)}."
            yield from first_of([f"  {each}" for each in self.left_behind], MAX_LEFT_BEHIND, "  There are {} more.")
        if not isinstance(self.refusal, HasWarnings):
            yield from warning_lines(self.warnings)


class HasWarnings(Refusal):
    def __init__(self, warnings: Sequence[str]) -> None:
        remedy = f"Nothing was changed, because {option('strict', True)} allows no warnings. Correct them first."
        super().__init__("\n".join([*warning_lines(warnings), remedy]))


def warning_lines(warnings: Sequence[str]) -> list[str]:
    return first_of([f"Warning: {each}" for each in warnings], MAX_WARNINGS, "There are {} more warnings.")


def first_of(lines: list[str], most: int, rest: str) -> list[str]:
    return [*lines[:most], rest.format(f"{len(lines) - most:,}")] if len(lines) > most else lines
