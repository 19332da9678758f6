"""What each kind of operation provides, and what it may use while it runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from tasks.documents.errors import Path
from tasks.documents.nested_form import NestedForm, Tree
from tasks.documents.pieces import CodeForm, Piece
from tasks.engines.base import Engine
from tasks.transaction.record import Record
from tasks.transaction.statements import FilledCode
from tasks.transaction.target import Target
from tasks.transaction.transaction import Transaction
from variables.spec import FieldSpec
from workspaces.spec import Text

Body = TypeVar("Body")


class ExportedFile(NamedTuple):
    """A file that an operation exports, and where it goes."""

    place: str
    path: str
    store: str | None
    dev_store: str | None
    recipients: Sequence[str]
    subject: str
    message: str


class OffendingRows(NamedTuple):
    """What a check has found."""

    place: str
    message: str
    severity: str
    total: int
    columns: list[tuple[str, str]]
    rows: list[list[str | None]]
    """The first of the rows. They take `size` bytes."""
    size: int


class RunningActivity(Protocol):
    """An activity as its operations see it."""

    @property
    def transaction(self) -> Transaction: ...

    @property
    def target(self) -> Target:
        """Return the activity's target. Only a kind with `needs_target` is sure to have one."""

    @property
    def engine(self) -> Engine: ...

    @property
    def record(self) -> Record:
        """Return the record that the run shows for this attempt."""

    @property
    def timezone(self) -> str: ...

    @property
    def is_called(self) -> bool:
        """Return whether another DTP called the activity's DTP."""

    def fill(self, piece: Piece) -> FilledCode:
        """Put the values of the parameters into a piece of SQL."""

    def run_script(self, piece: Piece) -> None:
        """Run a piece of Python or Shell code in the sandbox."""

    def keep_file(self, wanted: ExportedFile, write: Callable[[IO[bytes]], int]) -> None:
        """Keep a file with the run, and deliver it after the commit. `write` returns the number of rows."""

    def keep_check(self, found: OffendingRows) -> None:
        """Keep the rows with the run, whether or not the activity commits."""

    def warn(self, warning: str) -> None: ...


@dataclass
class Operation(ABC, Generic[Body]):
    """One operation of an activity. Each kind is a subclass, and is listed in registry.py."""

    key: ClassVar[str]
    """The kind's name: its key in a document, and its file in templates/tasks/workbench/operations/."""
    label: ClassVar[str]
    purpose: ClassVar[str]
    body_type: ClassVar[Any] = Text
    """The schema of what follows the key in a document."""
    code_form: ClassVar[CodeForm] = "query"
    """The form of the operation's code. A kind with several pieces of code also overrides `list_pieces`."""
    fits_in_template: ClassVar[bool] = False
    needs_target: ClassVar[bool] = False
    needs_key: ClassVar[bool] = False
    appends_query: ClassVar[bool] = False
    """Whether the columns of the operation's query must be columns of the target."""
    builds_on_rows: ClassVar[bool] = False
    """Whether the result can depend on the target's existing rows, as it does for an update."""
    may_create_tables: ClassVar[bool] = False
    runs_on_engine: ClassVar[bool] = False
    """Whether it gives its queries to `activity.engine`, so that they are in that engine's dialect."""
    is_repeatable: ClassVar[bool] = False
    """Whether its effect depends on nothing but its pieces of SQL, and stays inside the transaction and the record.

    Only then can its activity be reused. Such a kind must set `needs_target` if it changes the target by itself.
    """

    body: Body
    index: int = 0
    loop: str | None = None
    dialect: str = "postgres"

    @property
    def place(self) -> str:
        return f"operation {self.index + 1} ({self.key})"

    @property
    def path(self) -> Path:
        return "operations", self.index, self.key

    @property
    def brings_tables(self) -> bool:
        """Whether this very code may give the activity tables that are not datasets."""
        return self.may_create_tables and bool(self.body)

    @cached_property
    def pieces(self) -> list[Piece]:
        """Return the operation's pieces of code, in which planning finds the parameters and datasets that it uses."""
        found = self.list_pieces()
        if self.dialect == "postgres" or not self.runs_on_engine:
            return found
        return [replace(piece, dialect=self.dialect) if piece.form == "query" else piece for piece in found]

    def list_pieces(self) -> list[Piece]:
        return [Piece(self.place, str(self.body), self.code_form, self.path)]

    @property
    def variables_set(self) -> Sequence[FieldSpec]:
        return ()

    @property
    def stores(self) -> Mapping[str, str]:
        """Return the stores that the operation writes to, by their keys in its document."""
        return {}

    @property
    def replaces_rows(self) -> bool:
        """Return whether the operation can change or remove rows, rather than only add them."""
        return self.builds_on_rows

    @abstractmethod
    def run(self, activity: RunningActivity) -> None:
        """Do the work inside the activity's transaction, or raise a Refusal."""

    def rewritten(self, rewrite: Callable[[str], str]) -> Any:
        """Return the body with its code rewritten. A template's kind with several texts overrides it."""
        return rewrite(str(self.body))

    def form_values(self) -> Any:
        """Convert the body into the values of its fields in the activity's form."""
        return self.body

    @classmethod
    def blank_form(cls) -> Tree:
        return {}

    @classmethod
    def from_form(cls, row: NestedForm) -> Tree:
        """Convert the operation's fields into its document, valid or not."""
        return {cls.key: row.text(cls.key)}

    @classmethod
    def check_form(cls, row: NestedForm, path: Path) -> None:
        """Before a save, drop blank lines from the form and refuse what its document could not express."""
        return
