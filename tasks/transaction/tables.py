"""What a transaction needs to know about the tables of its run."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from tasks.models import Run
from workspaces.warehouse.names import Site


class Shape(NamedTuple):
    id: int
    columns: dict[str, str]
    key: list[str]
    typologies: list[str]
    partition_by: str
    coverages: dict[str, list[list[str]]]
    """For each source, the columns that loadings by name have filled, and those that they have not."""


class RunTables(Protocol):
    run: Run
    site: Site
    target_schema: str
    """The schema that the run writes. For a debug run, it contains the copies."""
    reporting_schema: str
    """The reporting layer that the run updates."""

    @property
    def redirected(self) -> Collection[str]:
        """Return the real schemas in place of which the run has its own."""

    def private_schema(self, real: str) -> str: ...

    @property
    def copied(self) -> Collection[str]:
        """Return the datasets of which a debug run has its own copies."""

    @property
    def overlaid(self) -> Collection[str]:
        """Return those of a debug run's copies that hold only the slices that it writes."""

    def stored_name(self, target: str) -> str:
        """Return the name of the table in which the run writes a target."""

    @property
    def datasets(self) -> Collection[str]:
        """Return the codes of all datasets in the run's environment."""

    def shape(self, target: str) -> Shape: ...
