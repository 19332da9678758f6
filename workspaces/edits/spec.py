"""The schema of an edit. The grid, the API and the command all send this document."""

from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator

from workspaces.errors import Refusal
from workspaces.spec import Exact, Spec

MAX_ROWS = 5_000
MAX_CELLS = 100_000
MAX_COMMENT_LENGTH = 500

Values = dict[str, str | None]
"""A row, or some of its cells, as text by column name."""


class RowEdit(Spec):
    before: dict[Exact, Exact | None] | None = Field(
        default=None, description="The row as you read it: its key, and the values to check. Omit it to add a row."
    )
    after: dict[Exact, Exact | None] | None = Field(
        default=None, description="The values to set, as text. Omit it to delete the row."
    )

    @model_validator(mode="after")
    def check_sides(self) -> Self:
        if self.before is None and self.after is None:
            raise ValueError("A row needs before, after or both.")
        return self


class RowsEdit(Spec):
    rows: tuple[RowEdit, ...]
    comment: Exact = Field(default="", max_length=MAX_COMMENT_LENGTH, description="The reason. Saving requires it.")
    decimal: Literal[".", ","] | None = Field(default=".", description="With null, it is detected as in a file.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = None

    @model_validator(mode="after")
    def check_size(self) -> Self:
        if len(self.rows) > MAX_ROWS or sum(len(row.after or ()) for row in self.rows) > MAX_CELLS:
            raise ValueError(
                f"One edit may have up to {MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Split it, or load a file."
            )
        return self


def parse_edit(text: str | bytes) -> RowsEdit:
    try:
        return RowsEdit.model_validate_json(text, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        place = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise Refusal(f"The edit is not valid{place}: {cause}.") from None
