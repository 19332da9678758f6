"""Workbooks and Parquet files as different programs write them."""

import re
from datetime import date, datetime

import pyarrow as pa
import pytest

from tests.workspaces.files.samples import parquet_file, read, repacked, report, rewritten, sheets, workbook
from workspaces.files.options import UnreadableFile

PLAIN = sheets(S=[["item", "day", "n"], ["a", date(2026, 4, 3), 1.5]])
ASKS = b'fullCalcOnLoad="1"'


def prefixed(name, data):
    if name.startswith("xl/") and b"spreadsheetml/2006/main" in data:
        data = re.sub(rb"<(/?)(?=[a-zA-Z])", rb"<\1x:", data).replace(b" xmlns=", b" xmlns:x=")
    return name, data


def strict(name, data):
    data = data.replace(b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml")
    return name, data.replace(b"schemas.openxmlformats.org/officeDocument/2006", b"purl.oclc.org/ooxml/officeDocument")


@pytest.mark.parametrize(
    "change",
    [
        prefixed,
        strict,
        lambda name, data: (name.removeprefix("xl/"), data.replace(b"xl/", b"")),
        lambda name, data: (name.replace("/", "\\").upper(), data),
        lambda name, data: (name.replace("sharedS", "s "), data.replace(b"sharedStrings.", b"s%20trings.")),
        lambda name, data: (name, data.replace(b'Target="worksheets', b'Target="/xl/worksheets')),
        lambda name, data: (name, re.sub(rb' r="\w+"', b"", data)),
        lambda name, data: (name, data.replace(b"<v>46115</v>", b"<v>2026-04-03</v>").replace(b's="1"', b't="d"')),
        lambda name, data: (
            name,
            data.replace(b"<workbookPr", b'<workbookPr date1904="true"').replace(b"46115", b"44653"),
        ),
    ],
)
def test_layouts_of_other_writers(change):
    assert read(repacked(PLAIN, change))[1] == [("a", "2026-04-03", "1.5")]


def with_cell(xml, settings=b""):
    content = rewritten(sheets(S=[["id", "n"], [1, 7]]), b'<c r="B2"><v>7</v></c>', xml)
    return rewritten(content, ASKS, settings)


@pytest.mark.parametrize("change", [prefixed, strict])
@pytest.mark.parametrize(
    ("xml", "settings"),
    [
        (b'<c r="B2"><f>A2</f><v>0</v></c>', ASKS),
        (b'<c r="B2" t="n"><f t="array" ref="B2">A2</f><v>0.0</v></c>', b'fullCalcOnLoad="true"'),
        (b'<c r="B2"><f>A2</f><v>0</v></c>', b'calcMode="manual" calcOnSave="0"'),
        (b'<c r="B2"><f>A2</f><v>5</v></c>', b'calcCompleted="0"'),
        (b'<c s="0" r="B2"><f>A2</f><v /></c>', b""),
        (b'<c>\n <f t="shared" si="0"/>\n <v></v>\n</c>', b""),
        (b'<c r="B2" t="str"><f>A2</f></c>', b""),
    ],
)
def test_a_formula_that_was_not_calculated_is_refused(xml, settings, change):
    content = repacked(with_cell(xml, settings), change)
    with pytest.raises(UnreadableFile, match="row 2, column n: the formula has not been calculated"):
        read(content)
    assert read(content, ignore_column=["n"])[1] == [("1",)]


def test_a_calculated_zero_loads_unless_the_sheet_asks_to_be_calculated():
    content = with_cell(b'<c r="B2"><f>A2-1</f><v>0</v></c>')
    assert read(content)[1] == [("1", "0")]
    assert read(with_cell(b'<c r="B2" t="str"><f>""</f><v></v></c>'), {"id": "text", "n": "integer"})[1] == [
        ("1", None)
    ]
    with pytest.raises(UnreadableFile, match="not been calculated"):
        read(rewritten(content, b"</sheetData>", b"</sheetData><sheetCalcPr %b/>" % ASKS))


def formatted(number, code):
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write(0, 0, "n")
        sheet.write(1, 0, number, book.add_format({"num_format": code}))

    return workbook(fill)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        *((code, "46115") for code in ("CHF #,##0.00", "0.00 MYR;[Red]-0.00 MYR", "#,##0 days", "DM General", "0.0s")),
        *((code, "46115") for code in ('"Day" 0', r"0\h", "[$SEK-41D] #,##0", "_(* #,##0_)", "0.00E+00", "@", 44)),
        *((code, "2026-04-03") for code in ("d-mmm", "[$-F800]dddd, mmmm dd, yyyy", "DD.MM.YY;@", "mm:ss.00", 14, 31)),
        ("[h]:mm", "1106760:00:00"),
        ("0000000", "0046115"),
    ],
)
def test_only_a_date_format_makes_a_date(code, expected):
    assert read(formatted(46115, code))[1] == [(expected,)]


@pytest.mark.parametrize(
    ("saved", "column_type", "expected"),
    [
        (repr(1234.56 - 1234.5), "numeric", "0.06"),
        (repr(100.1 - 1100.1 + 0.3), "numeric", "-999.7"),
        (repr(1000000.06 - 1000000), "numeric", "0.06"),
        ("0.0599999999999454", "numeric(12,2)", "0.06"),
        (repr(0.1 + 0.2 - 0.3), "numeric(12,2)", "0.00"),
        ("2.99999999999998", "integer", "3"),
        ("1.00000000000001", "numeric", "1.00000000000001"),
        (repr(1 / 3e9), "numeric", "0.000000000333333333333333"),
        ("12345678901234.56", "numeric(18,2)", "12345678901234.56"),
        (repr(1 / 3), "numeric(12,2)", None),
        ("0.0600001", "numeric(12,2)", None),
    ],
)
def test_binary_noise_is_removed_but_nothing_else_is_rounded(saved, column_type, expected):
    content, columns = with_cell(f'<c r="B2"><v>{saved}</v></c>'.encode()), {"id": "integer", "n": column_type}
    if expected:
        assert read(content, columns)[1] == [("1", expected)]
    else:
        with pytest.raises(UnreadableFile, match="would be rounded"):
            read(content, columns)


@pytest.mark.parametrize("skip_last", [None, 1])
def test_a_tables_totals_row_is_left_out(skip_last):
    def fill(book):
        columns = [{"header": "item", "total_string": "Total"}, {"header": "n", "total_function": "sum"}]
        book.add_worksheet().add_table("C2:D5", {"data": [["a", 1], ["b", 2]], "columns": columns, "total_row": True})

    assert read(workbook(fill), skip_last=skip_last)[1] == [("a", "1"), ("b", "2")]
    assert "Row 5 is a table's totals row" in report(workbook(fill))


def test_a_merged_label_fills_its_rows_and_a_merged_amount_counts_once():
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write_row("B1", ["region", "item", "n"])
        sheet.merge_range("B2:B3", "North")
        sheet.merge_range("D2:D3", 5)
        sheet.write_column("C2", "abc")
        sheet.set_row(3, options={"hidden": True})

    assert read(workbook(fill))[1] == [("North", "a", "5"), ("North", "b", None), (None, "c", None)]
    assert re.search(r"1 hidden row.*merged cells, first in row 2", report(workbook(fill)), re.DOTALL)


def test_int96_dates_keep_their_century():
    days = ["9999-12-31", "0001-01-01"]
    content = parquet_file({"at": [datetime.fromisoformat(day) for day in days]}, use_deprecated_int96_timestamps=True)
    assert [at[:10] for (at,) in read(content)[1]] == days


def test_nanoseconds_are_dropped_and_named():
    content = parquet_file({"at": pa.array([1_999, -1], pa.timestamp("ns")), "time": pa.array([1, 2], pa.time64("ns"))})
    assert read(content)[1] == [
        ("1970-01-01 00:00:00.000001", "00:00:00.000000001"),
        ("1969-12-31 23:59:59.999999", "00:00:00.000000002"),
    ]
    assert "Column at: nanoseconds were dropped" in report(content)


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ([1, None], pa.list_(pa.timestamp("ns")), '["1970-01-01 00:00:00.000000001", null]'),
        ({"t": 1}, pa.struct({"t": pa.duration("ns")}), '{"t": "1 ns"}'),
        ([("k", 3_000_000)], pa.map_(pa.string(), pa.date32()), '[["k", "10183-09-21"]]'),
        ([float("nan"), 1.5], pa.list_(pa.float64()), '["NaN", 1.5]'),
        ([b"ab"], pa.list_(pa.binary()), '["ab"]'),
    ],
)
def test_nested_values_become_json(value, kind, expected):
    assert read(parquet_file({"v": pa.array([value, None], kind)})) == ({"v": "jsonb"}, [(expected,), (None,)])


def test_a_footers_row_counts_lose_no_rows():
    content = parquet_file({"n": range(57)}, write_statistics=False)
    # In Thrift's encoding: the file's count before its list of row groups, and a group's count before its offset.
    assert content.count(b"\x16\x72\x19\x1c") == content.count(b"\x16\x72\x26") == 1
    assert len(read(content.replace(b"\x16\x72\x19\x1c", b"\x16\x00\x19\x1c"))[1]) == 57
    with pytest.raises(UnreadableFile, match="footer disagrees"):
        read(content.replace(b"\x16\x72\x26", b"\x16\x02\x26"))


def test_parquets_nan_is_not_an_amount_and_its_bytes_can_be_ignored():
    content = parquet_file({"n": [float("nan"), 1234.56 - 1234.5], "raw": [b"\xff", b""]})
    with pytest.raises(UnreadableFile, match="not an amount"):
        read(content, {"n": "numeric"}, ignore_column=["raw"])
    assert read(content, {"n": "numeric(9,2)"}, null="NaN", ignore_column=["raw"])[1] == [(None,), ("0.06",)]
