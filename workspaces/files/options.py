"""The options for reading a file, and the limits on files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from workspaces.errors import Refusal
from workspaces.utilities.option_names import option

MEGABYTE = 1024 * 1024
LARGE_BYTES = 4 * MEGABYTE
"""A request that reads or sends more than this counts as slow."""
MAX_FILE_BYTES = 10 * 1024 * MEGABYTE
MAX_STORED_BYTES = 1024 * MEGABYTE
MAX_FILE_COLUMNS = 1000
MAX_HEADER_ROW = 10_000
MAX_SKIPPED_ROWS = 10_000
MAX_SHEET_ROWS = 1_048_575
ROWS_PROPERTY = "tierflow.rows"
"""The custom property in which an XLSX export records its number of rows."""
DECIMALS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")

Progress = Callable[[str, float], None]
"""A callback that receives the current activity and the completed fraction, from 0 to 1."""


def ignore_progress(activity: str, done: float) -> None:
    pass


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading a file. An empty option is detected from the file."""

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
    """Types by column name, to use instead of the inferred types."""

    def __post_init__(self) -> None:
        if self.header_row is not None and not 1 <= self.header_row <= MAX_HEADER_ROW:
            raise UnreadableFile(f"{option('header_row')} must be from 1 to {MAX_HEADER_ROW:,}.", "header_row")
        if not 0 <= (self.skip_last or 0) <= MAX_SKIPPED_ROWS:
            raise UnreadableFile(f"{option('skip_last')} must be from 0 to {MAX_SKIPPED_ROWS:,}.", "skip_last")

    def document(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or type(value) is int}


class UnreadableFile(Refusal):
    """An error in a file. `option` names the field of ReadOptions that can resolve it, if there is one."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise UnreadableFile(f"{name} has {size // MEGABYTE:,} MB. The limit is {limit // MEGABYTE:,} MB, so split it.")


def quote_value(value: str) -> str:
    """Return the value quoted and shortened for a message."""
    return repr(value if len(value) <= 80 else f"{value[:80]}…")
