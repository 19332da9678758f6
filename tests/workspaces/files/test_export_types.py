"""The types that other programs find in an export."""

import io
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow.parquet import read_table
from python_calamine import CalamineWorkbook

from tests.workspaces.files.test_export import exported

# More than one batch, so that the last value is not seen together with the first.
MANY = "select {}, repeat('x', 20000) as padding from generate_series(1, 120) n order by n"


def cells(store, expression):
    book = CalamineWorkbook.from_filelike(io.BytesIO(exported(store, MANY.format(expression), "xlsx")))
    return [row[0] for row in book.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:]]


@pytest.mark.parametrize("expression", ["n / 3.0", "n / 3::float8", "(n / 3.0)::numeric(40, 20)"])
def test_every_decimal_in_a_workbook_is_a_number(store, expression):
    assert cells(store, expression) == pytest.approx([n / 3 for n in range(1, 121)], rel=1e-15)


@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [
        ("1", "999999999999999", [1, 999999999999999]),
        ("1", "1234567890123456789", ["1", "1234567890123456789"]),
        ("1", "1234567890123456.5", [1, pytest.approx(1234567890123456.5, rel=1e-15)]),
        ("1.5", "'NaN'", ["1.5", "NaN"]),
        ("1.5::float8", "'-Infinity'", ["1.5", "-Infinity"]),
        ("date '2026-01-31'", "'9999-12-31'", [date(2026, 1, 31), date(9999, 12, 31)]),
        ("date '2026-01-31'", "'1899-12-31'", ["2026-01-31", "1899-12-31"]),
        ("timestamp '2026-01-31'", "'2026-01-31 00:00:00.5'", ["2026-01-31 00:00:00", "2026-01-31 00:00:00.5"]),
    ],
)
def test_a_workbook_s_column_has_one_type(store, usual, last, expected):
    found = cells(store, f"case when n < 120 then {usual} else {last} end")
    assert [found[0], found[-1]] == expected


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        ("-0.125", pa.decimal128(38, 3)),
        ("-" + "9" * 37, pa.decimal128(38, 1)),
        ("9" * 38, pa.decimal256(76, 1)),
        ("0." + "1" * 50, pa.decimal256(76, 50)),
        ("9" * 80, pa.string()),
        ("Infinity", pa.string()),
    ],
)
def test_plain_numeric_goes_to_parquet_as_a_decimal_that_holds_every_value(store, last, kind):
    query = MANY.format(f"case when n = 120 then '{last}' when n > 1 then 1.5 end")
    column = read_table(io.BytesIO(exported(store, query, "parquet")))[0]
    assert (column.type, column[0].as_py()) == (kind, None)
    assert [Decimal(column[index].as_py()) for index in (1, -1)] == [Decimal("1.5"), Decimal(last)]


def test_a_numeric_column_without_rows_is_a_decimal(store):
    table = read_table(io.BytesIO(exported(store, "select 1.5 as amount where false", "parquet")))
    assert (table.schema.types, table.num_rows) == ([pa.decimal128(38, 0)], 0)
