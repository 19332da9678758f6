"""What a person can say about how a file is to be read, and the limits on files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from workspaces.errors import Refusal

MEGABYTE = 1024 * 1024
MAX_FILE_BYTES = 10 * 1024 * MEGABYTE
MAX_STORED_BYTES = 1024 * MEGABYTE
MAX_FILE_COLUMNS = 1000
MAX_HEADER_ROW = 10_000
MAX_SKIPPED_ROWS = 10_000
MAX_SHEET_ROWS = 1_048_575
ROWS_PROPERTY = "tierflow.rows"
"""An XLSX export's note of its number of rows."""
DECIMALS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")

Progress = Callable[[str, float], None]
"""Hears what is going on, and how much of it is done, from 0 to 1."""


def silent(activity: str, done: float) -> None:
    pass


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left empty is worked out from the file."""

    encoding: str = ""
    separator: str = ""
    sheet: str = ""
    header_row: int | None = None
    no_header: bool = False
    """The file has no column names. `header_row` is then the last row to leave out above the data."""
    skip_last: int | None = None
    """The number of rows to leave out at the end, not counting blank ones. With 0, a totals row is data."""
    ignore_column: Sequence[str] = ()
    decimal: str = ""
    date_order: str = ""
    null: str = ""
    timezone: str = ""
    types: Mapping[str, str] = field(default_factory=dict)
    """By column name, for columns whose type would otherwise be inferred."""

    def __post_init__(self) -> None:
        if self.header_row is not None and not 1 <= self.header_row <= MAX_HEADER_ROW:
            raise Unreadable(f"--header-row must be from 1 to {MAX_HEADER_ROW:,}.", "header_row")
        if not 0 <= (self.skip_last or 0) <= MAX_SKIPPED_ROWS:
            raise Unreadable(f"--skip-last must be from 0 to {MAX_SKIPPED_ROWS:,}.", "skip_last")

    def document(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or type(value) is int}


class Unreadable(Refusal):
    """A fault in a file. `option` names the field of ReadOptions that can settle it, if one can."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise Unreadable(f"{name} has {size // MEGABYTE:,} MB. The limit is {limit // MEGABYTE:,} MB, so split it.")


def shown(value: str) -> str:
    return repr(value if len(value) <= 80 else f"{value[:80]}…")
