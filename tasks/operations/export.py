"""Writing the rows of queries to a file, which is kept with the run and delivered after the commit."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import IO, TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from tasks.documents.errors import Path
from tasks.documents.nested_form import NestedForm, Tree, column_values, require_choice
from tasks.documents.pieces import CodeForm, Piece
from tasks.operations.base import ExportedFile, Operation, RunningActivity
from tasks.transaction.statements import FilledCode, Statement
from tasks.transaction.transaction import Rows
from variables.placeholders import may_contain_placeholder
from workspaces.errors import Refusal
from workspaces.spec import Exact, Spec, Text
from workspaces.stores.paths import check_path
from workspaces.utilities.supervision import checkpoint
from workspaces.warehouse.wrapping import description_of

if TYPE_CHECKING:
    from workspaces.exports.inspection import Batches
    from workspaces.exports.tally import Tally
    from workspaces.exports.xlsx import Sheet

FORMATS = ("csv", "parquet", "xlsx")
MAX_SHEETS = 100
MAX_RECIPIENTS = 50
MAX_NAME_BYTES = 255
SHEET_NAME = re.compile(r"(?!'|history$)[^\[\]:*?/\\\x00-\x1f]+(?<!')", re.IGNORECASE)
MAX_SHEET_NAME = 31
ONLY_SHEET = "Rows"
SEPARATORS = re.compile(r"[,;\n]")
BATCH_BYTES = 2_000_000


def format_of(path: str) -> str:
    return posixpath.splitext(path)[1][1:].lower()


def check_file(path: str) -> str:
    try:
        parts = check_path(path)
    except Refusal as refusal:
        raise ValueError(str(refusal)) from None
    if format_of(path) not in FORMATS:
        raise ValueError("The file's name decides its format. End it with .xlsx, .csv or .parquet.")
    if any(len(part.encode()) > MAX_NAME_BYTES for part in parts):
        raise ValueError(f"The name of a file or folder has at most {MAX_NAME_BYTES} bytes. Shorten it.")
    return path


def check_sheet_names(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if not SHEET_NAME.fullmatch(name) or len(name.encode("utf-16-le")) > 2 * MAX_SHEET_NAME:
            raise ValueError(
                f"Excel does not accept {name[:80]!r} as the name of a sheet. Use 1 to {MAX_SHEET_NAME} characters "
                "without [ ] : * ? / \\ or an apostrophe at either end, and not the name History."
            )
        if name.lower() in seen:
            raise ValueError(f"The sheet {name} appears twice. Remove or rename one of them.")
        seen.add(name.lower())


def check_sheets(sheets: dict[str, str]) -> dict[str, str]:
    check_sheet_names(name for name in sheets if not may_contain_placeholder(name))
    return sheets


def split_recipients(text: str) -> list[str]:
    return [name for part in SEPARATORS.split(text) if (name := part.strip())]


class ExportSpec(Spec):
    file: Annotated[Exact, AfterValidator(check_file)] = Field(description="Its name, or its path in the store.")
    query: Text = ""
    sheets: Annotated[dict[Exact, Text], AfterValidator(check_sheets)] = Field(
        default={}, max_length=MAX_SHEETS, description="The name and query of each sheet of a workbook."
    )
    connection: Exact | None = Field(default=None, description="The store that production delivers to.")
    dev_connection: Exact | None = Field(default=None, description="Another store, for development.")
    mail_to: tuple[Exact, ...] = Field(default=(), max_length=MAX_RECIPIENTS, description="User names or addresses.")
    subject: Exact = Field(default="", max_length=200)
    message: Text = Field(default="", max_length=20_000)

    @model_validator(mode="after")
    def check_parts(self) -> Self:
        if bool(self.query.strip()) == bool(self.sheets):
            raise ValueError("An export has either one query or sheets. Give one of the two.")
        if self.sheets and format_of(self.file) != "xlsx":
            raise ValueError("Only a workbook has sheets. End the file's name with .xlsx, or give one query.")
        if self.dev_connection and self.dev_connection == self.connection:
            raise ValueError("Development must not deliver to production's store. Choose another one, or none.")
        return self


class Export(Operation[ExportSpec]):
    key = "export"
    label = "Export"
    purpose = "Writes a workbook, CSV or Parquet, and delivers it to a store or by e-mail."
    body_type = ExportSpec
    runs_on_engine = True

    def piece(self, label: str, text: str, form: CodeForm, *path: str | int) -> Piece:
        return Piece(f"{self.place}, {label}" if label else self.place, text, form, (*self.path, *path))

    def list_pieces(self) -> list[Piece]:
        body = self.body
        queries = [self.piece(f"sheet {name}", query, "query", "sheets", name) for name, query in body.sheets.items()]
        texts = [self.piece("file", body.file, "name", "file")]
        texts += [self.piece(f"name of sheet {name}", name, "message", "sheets", name, "name") for name in body.sheets]
        texts.append(self.piece("recipients", ", ".join(body.mail_to), "message", "mail_to"))
        texts += [self.piece(key, getattr(body, key), "message", key) for key in ("subject", "message")]
        with_values = [piece for piece in texts if may_contain_placeholder(piece.text)]
        return [*(queries or [self.piece("", body.query, "query", "query")]), *with_values]

    @property
    def stores(self) -> Mapping[str, str]:
        return {key: name for key in ("connection", "dev_connection") if (name := getattr(self.body, key))}

    def run(self, activity: RunningActivity) -> None:
        filled = {piece.path[len(self.path) :]: activity.fill(piece) for piece in self.pieces}

        def text(written: str, *path: str) -> str:
            return filled[path].text if path in filled else written

        body = self.body
        names = [text(name, "sheets", name, "name") for name in body.sheets] or [ONLY_SHEET]
        queries = [filled["sheets", name] for name in body.sheets] or [filled[("query",)]]
        wanted = ExportedFile(
            self.place,
            text(body.file, "file"),
            body.connection,
            body.dev_connection,
            split_recipients(text(", ".join(body.mail_to), "mail_to")),
            " ".join(text(body.subject, "subject").split()),
            text(body.message, "message"),
        )
        try:
            check_file(wanted.path)
            check_sheet_names(names)
            if body.mail_to and not 0 < len(wanted.recipients) <= MAX_RECIPIENTS:
                raise ValueError(f"A file goes to 1 to {MAX_RECIPIENTS} recipients. Correct the values that name them.")
        except ValueError as error:
            raise Refusal(f"In {self.place}: {error}") from None
        activity.keep_file(
            wanted, lambda file: self.write(activity, wanted.path, zip(names, queries, strict=True), file)
        )

    def write(
        self, activity: RunningActivity, path: str, queries: Iterable[tuple[str, FilledCode]], file: IO[bytes]
    ) -> int:
        """Write the file, and return its number of rows."""
        # Arrow takes long to import, and most processes never need it.
        from workspaces.exports import writers, xlsx
        from workspaces.exports.tally import Tally

        tally, format, queries = Tally(), format_of(path), list(queries)
        if format == "parquet" and (rows := activity.engine.write_parquet(queries[0][1], file)) is not None:
            return rows
        sheets = (sheet_of(activity, name, query, tally) for name, query in queries)
        if format == "xlsx":
            xlsx.write_workbook(file, sheets, is_report=True)
            return tally.rows
        _, described, batches = next(sheets)
        names = described.names
        if format == "parquet" and (repeated := [name for name in names if names.count(name) > 1]):
            raise Refusal(f"The query has several columns named {repeated[0]}. Give each its own name with AS.")
        writers.FORMATS[format](file, described, batches)
        return tally.rows

    def form_values(self) -> Any:
        lists = {"sheets": column_values(self.body.sheets), "mail_to": ", ".join(self.body.mail_to)}
        return self.body.model_dump(exclude_none=True) | lists

    @classmethod
    def blank_form(cls) -> Tree:
        return {cls.key: {"file": "report.xlsx"}}

    @classmethod
    def from_form(cls, row: NestedForm) -> Tree:
        body = row.part(cls.key)
        document: Tree = {key: body.text(key) for key in ("query", "subject", "message")}
        document |= {key: body.text(key) or None for key in ("connection", "dev_connection")}
        document["sheets"] = {line.text("name"): line.text("expression") for line in body.rows("sheets")}
        return {
            cls.key: document | {"file": body.text("file").strip(), "mail_to": split_recipients(body.text("mail_to"))}
        }

    @classmethod
    def check_form(cls, row: NestedForm, path: Path) -> None:
        body = row.part(cls.key)
        require_choice(body.text("file").strip(), "Give the file a name, such as balances.xlsx.", *path, "file")
        body.drop_blank("sheets", "name", "expression")
        for number, line in enumerate(body.rows("sheets")):
            require_choice(line.text("name").strip(), "Give the sheet a name.", *path, "sheets", number, "name")
            require_choice(line.text("expression").strip(), "Write its query.", *path, "sheets", number, "expression")
        body.require_distinct("sheets", "sheet", (*path, "sheets"))


def sheet_of(activity: RunningActivity, name: str, query: FilledCode, tally: "Tally") -> "Sheet":
    from workspaces.exports.xlsx import Sheet

    # The query is not enclosed in another one, so that its order is certain to be kept.
    rows = activity.transaction.open(Statement(query.place, [*activity.engine.run(query).select]))
    if not rows.columns or rows.cursor.pgresult is None:
        raise Refusal(f"The query of {query.place} has no columns. Select at least one.")
    return Sheet(name, description_of("", rows.cursor.pgresult), batches_of(rows, tally))


def batches_of(rows: Rows, tally: "Tally") -> "Batches":
    """Yield the rows in batches of about the same size in bytes, however wide they are."""
    import pyarrow as pa

    count = 10
    while found := rows.fetch(count):
        checkpoint()
        tally.rows += len(found)
        yield (columns := [pa.array(values, pa.string()) for values in zip(*found, strict=True)])
        row_bytes = sum(column.nbytes for column in columns) // len(found)
        count = max(1, min(count * 10, BATCH_BYTES // row_bytes, 20_000))
    rows.close()
