"""What each kind of loading provides, and what it may use while it runs or is previewed.

A kind only makes its rows available to SQL. Filtering, mapping and appending them is the same for all kinds.
Kinds import the file readers inside their methods: that takes a tenth of a second, and most processes never need them.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

from tasks.documents.errors import Path
from tasks.documents.nested_form import NestedForm, Tree
from tasks.documents.pieces import Piece
from tasks.transaction.statements import FilledCode, Statement
from tasks.transaction.transaction import Transaction
from workspaces.datasets.matching import source_key
from workspaces.errors import Refusal
from workspaces.models import Workspace
from workspaces.sources.base import Preview, SourceError
from workspaces.warehouse.names import literal, quoted, sql_type

if TYPE_CHECKING:
    from workspaces.sources.file_datasets import Listing


class Relation(NamedTuple):
    """A source's rows, as SQL can read them."""

    sql: str
    """The text that follows FROM."""
    columns: Sequence[str] = ()
    """The names of the columns. A run asks PostgreSQL if there are none."""
    replacements: Mapping[str, str] = {}
    """For some keys of the mapping, the SQL to select instead of the author's expression."""


class KnownNames(Protocol):
    """The names that a definition in a workspace can refer to."""

    @property
    def workspace(self) -> Workspace: ...

    @property
    def datasets(self) -> Collection[str]: ...

    @property
    def shared(self) -> Collection[str]: ...

    @property
    def connections(self) -> Mapping[str, str]:
        """The kind of each."""


class LoadingActivity(Protocol):
    """A running activity as its loadings see it."""

    @property
    def transaction(self) -> Transaction: ...

    @property
    def workspace(self) -> Workspace: ...

    @property
    def timezone(self) -> str: ...

    @property
    def frozen_at(self) -> datetime:
        """The moment whose versions of uploads the run reads."""

    @property
    def target_columns(self) -> dict[str, str]: ...

    def table_of(self, dataset: str) -> str:
        """Return the quoted name of the table from which this run reads a dataset."""

    def fill(self, piece: Piece) -> FilledCode:
        """Put the values of the parameters into a piece of SQL or text."""

    def is_stopped(self) -> bool:
        """Return whether the activity was cancelled or has timed out. Any thread may call this."""

    def stop_if_asked(self) -> None: ...

    def files_of(self, dataset: str) -> "Listing | None":
        """Return the files that this run reads for a file dataset, or None for any other dataset."""

    def log(self, text: str) -> None: ...

    def warn(self, warning: str) -> None: ...


class PreviewedActivity(Protocol):
    """An activity in the workbench as its loadings see it."""

    @property
    def workspace(self) -> Workspace: ...

    @property
    def target_columns(self) -> dict[str, str]: ...

    def fill(self, piece: Piece) -> FilledCode: ...

    def error_in(self, code: FilledCode, error: SourceError) -> Refusal:
        """Return an error that points at the line and column in the author's text."""


@dataclass
class Loading(ABC):
    """One loading of an activity. Each kind is a subclass, and is listed in registry.py."""

    key: ClassVar[str]
    """The kind's name: the key that names the source in a document, and its template in workbench/loadings/."""
    fields: ClassVar[dict[str, tuple[Any, Any]]]
    """The kind's keys in the schema, each with its type and default. `key` is one of them, and defaults to None."""
    required: ClassVar[tuple[str, ...]] = ()
    """The other keys that must have a value."""
    advice: ClassVar[str] = ""
    """It follows the message that one of them is missing."""
    label: ClassVar[str]
    origin: ClassVar[str]
    """The words that follow "from", such as "a dataset"."""
    icon: ClassVar[str]
    preview_title: ClassVar[str] = "What it loads from the source's first rows"

    values: Mapping[str, Any]
    """The kind's own keys, and `where` and `columns`."""
    index: int = 0

    @property
    def name(self) -> str:
        return str(self.values[self.key])

    @property
    def place(self) -> str:
        return f"loading {self.index + 1}"

    @property
    def path(self) -> Path:
        return "loadings", self.index

    @property
    def own_pieces(self) -> list[Piece]:
        """The code that the kind has in addition to the mapping and the filter."""
        return []

    @cached_property
    def mapping(self) -> dict[str, Piece]:
        """The expression for each target column. Without any, columns are matched by name."""
        return {
            column: Piece(f"{self.place}, column {column}", text, "expression", (*self.path, "columns", column))
            for column, text in self.values["columns"].items()
        }

    @cached_property
    def filter(self) -> Piece | None:
        text = self.values["where"]
        return Piece(f"{self.place}, filter", text, "expression", (*self.path, "where")) if text.strip() else None

    @property
    def pieces(self) -> list[Piece]:
        return [*self.own_pieces, *self.mapping.values(), *([self.filter] if self.filter else [])]

    @property
    def is_repeatable(self) -> bool:
        """Whether its rows depend on nothing but `datasets_read` and `uploads_read`, so that reuse is possible."""
        return False

    @property
    def datasets_read(self) -> Sequence[str]:
        """The datasets that must exist, and that the run reserves for reading."""
        return ()

    @property
    def uploads_read(self) -> Sequence[str]:
        """The uploads whose new versions make the activity's result stale."""
        return ()

    @property
    def uses(self) -> Mapping[str, str]:
        """The things other than datasets, by kind, under which the index of uses lists the activity."""
        return {self.key: self.name}

    def check(self, known: KnownNames) -> None:
        """Raise a Refusal if the source may not be saved."""
        return

    def source_key(self, workspace: Workspace) -> str:
        """Return the key under which the target records the columns that this source fills."""
        return source_key(self.key, self.name)

    def offered_columns(self, workspace: Workspace, environment: str, target: dict[str, str]) -> dict[str, str]:
        """Return the source's columns and types, or nothing if it is missing or only another server knows them."""
        return {}

    @abstractmethod
    def stage(self, activity: LoadingActivity) -> Relation | None:
        """Make all rows available inside the activity's transaction, or raise a Refusal. None: nothing is to load."""

    @abstractmethod
    def preview(self, activity: PreviewedActivity) -> Relation:
        """Make the first rows available to a read-only query, or raise a Refusal."""

    @classmethod
    @abstractmethod
    def choices(cls, known: KnownNames) -> list[str]:
        """Return the names of the sources that the form offers."""

    def form_values(self) -> Tree:
        """Return the values of those of the kind's fields that differ from its keys in the document."""
        return {}

    @classmethod
    def from_form(cls, row: NestedForm) -> Tree:
        """Convert the kind's own fields into their keys in the document, valid or not."""
        return {key: row.text(key) for key in cls.fields}

    @contextmanager
    def placing_errors(self, transaction: Transaction, query: FilledCode | None = None) -> Iterator[None]:
        """Start the message of an error with this loading's place, or with the position in its query."""
        try:
            with transaction.explaining([Statement(self.place, [])]):
                yield
        except Refusal as refusal:
            position = refusal.position if isinstance(refusal, SourceError) else None
            place = query.where(position) if query and position is not None else self.place
            raise Refusal(f"In {place}: {refusal}") from None


def new_table_name(transaction: Transaction) -> str:
    return f"tierflow_source_{next(transaction.numbers)}"


def as_table(preview: Preview, alias: str) -> str:
    """Write a preview's rows as a VALUES list that can follow FROM."""
    types = [sql_type(each) for each in preview.columns.values()]

    def typed(row: Sequence[str | None]) -> str:
        return ", ".join(f"{'null' if v is None else literal(v)}::{kind}" for v, kind in zip(row, types, strict=True))

    listed = ", ".join(f"({typed(row)})" for row in preview.rows or [(None,) * len(types)])
    return f"(values {listed} limit {len(preview.rows)}) as {alias} ({', '.join(map(quoted, preview.columns))})"
