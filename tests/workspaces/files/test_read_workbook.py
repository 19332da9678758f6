import io
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.workspaces.files.samples import read, rewritten, sheets, workbook
from workspaces.files.options import UnreadableFile

pytestmark = pytest.mark.usefixtures("command_messages")


def test_cells_keep_their_meaning():
    rows = [["Title"], [], ["Zip", "N", "Day", "Ok"], ["00420", 1.234, date(2026, 4, 3), True], [], [7, "1,5", None]]
    types, found = read(sheets(Data=[*rows, [None, 0.1 + 0.2]], Empty=[]))
    assert types == {"zip": "text", "n": "numeric", "day": "date", "ok": "boolean"}
    assert found == [("00420", "1.234", "2026-04-03", "true"), ("7", "1.5", None, None), (None, "0.3", None, None)]


def test_an_error_names_the_row_of_the_sheet():
    with pytest.raises(UnreadableFile, match=r"sheet S, row 5, column n: 'x'"):
        read(sheets(S=[[], [], [None, "n"], [None, 1], [None, "x"]]), {"n": "integer"})


def test_several_sheets_need_a_choice():
    content = sheets(One=[["a"], [1]], Two=[["a"], [2]])
    with pytest.raises(UnreadableFile, match="--sheet: One, Two"):
        read(content)
    assert read(content, sheet="two")[1] == [("2",)]


def with_formula(result):
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["n"])
        sheet.write_formula(1, 0, "=6*7", value=result)

    return workbook(fill)


def test_a_formula_loads_as_its_saved_result():
    assert read(with_formula(42))[1] == [("42",)]
    with pytest.raises(UnreadableFile, match="row 2, column n: the formula has not been calculated"):
        read(rewritten(with_formula(42), b"<v>42</v>", b"<v/>"))


def test_an_error_cell_does_not_silently_become_null():
    with pytest.raises(UnreadableFile, match="row 2, column n: the cell shows the error #N/A"):
        read(with_formula("#N/A"))
    assert read(with_formula("#N/A"), null="#N/A")[1] == [(None,)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"<sheetData>", b"<sheetData>" + b" " * 20_000_000, "unpacks to 19 MB"),
        (b'r="A2"', b'r="XFD1048576"', "reaches row 1,048,576 and column 16,384"),
        (b"<sheets>", b"<sheets", "not a readable XLSX"),
    ],
    ids=["bomb", "far cell", "damaged"],
)
def test_workbooks_beyond_the_limits_are_refused(old, new, message):
    with pytest.raises(UnreadableFile, match=message):
        read(rewritten(sheets(S=[["a"], [1]]), old, new))


def test_a_text_counts_against_the_limit_for_each_cell_that_shows_it():
    long = "x" * 32_000
    assert read(sheets(S=[["a"], [long], [long]]))[1] == [(long,), (long,)]
    with pytest.raises(UnreadableFile, match="contain over 1,024 MB of text"):
        read(sheets(S=[["a"], *[[long] * 100] * 340]))


def test_parquet_keeps_its_types():
    columns = {
        "Code": ["12"],
        "big": pa.array([2**63], pa.uint64()),
        "price": [Decimal("1.234")],
        "ratio": [1.234],
        "at": pa.array([datetime.fromisoformat("2026-01-01T10:00Z")], pa.timestamp("ns", "Asia/Tokyo")),
        "tags": [{"a": [1]}],
    }
    file = io.BytesIO()
    parquet.write_table(pa.table(columns), file)
    types, rows = read(file.getvalue())
    assert list(types.values()) == ["text", "numeric", "numeric(4,3)", "double", "timestamptz", "jsonb"]
    assert rows == [("12", str(2**63), "1.234", "1.234", "2026-01-01 10:00:00.000000Z", '{"a": [1]}')]
    with pytest.raises(UnreadableFile, match="not a readable Parquet"):
        read(file.getvalue()[:-20])
