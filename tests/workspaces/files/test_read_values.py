import pytest

from tests.workspaces.files.samples import column, read, report
from workspaces.files.options import UnreadableFile

pytestmark = pytest.mark.usefixtures("command_messages")


@pytest.mark.parametrize(
    ("column_type", "values", "expected"),
    [
        ("numeric", ["1.234", "1.234,50", "-0,5"], ["1234", "1234.50", "-0.5"]),
        ("numeric", ["1,234", "1,234.5", "12,34,567"], ["1234", "1234.5", "1234567"]),
        ("numeric", ["1 234,5", "1'000", " +7 ", "(3,5)", "4-", "−2"], ["1234.5", "1000", "7", "-3.5", "-4", "-2"]),
        ("numeric", ["$1,200.00", "-$5", "1.5E+3", ".5", ""], ["1200.00", "-5", "1500", "0.5", None]),
        ("numeric", ["$(7.00)", "($ 7.00)", "$ -7.00", "$7.00-", "( 7.00 )"], ["-7.00"] * 5),
        ("numeric", ["-1.200,50 EUR", "EUR -1.200,50", "(1.200,50) EUR", "1.200,50- EUR"], ["-1200.50"] * 4),
        ("numeric", ["CHF 1'234.50", "CHF1.5"], ["1234.50", "1.5"]),
        ("numeric(5,2)", ["1.500", "999.99"], ["1.500", "999.99"]),
        ("integer", ["2.0", "-2147483648", "007"], ["2", "-2147483648", "7"]),
        ("numeric(6,2)", ["0,5", "1.234,50", "-7", "12,300"], ["0.5", "1234.50", "-7", "12.300"]),
        ("numeric", ["１２．５"], ["12.5"]),
        ("double", ["1e-300", "-inf", "NaN"], ["1E-300", "-Infinity", "NaN"]),
        ("boolean", ["TRUE", "no", "1"], ["true", "false", "true"]),
        ("date", ["03/04/2026", "13/04/2026"], ["2026-04-03", "2026-04-13"]),
        ("date", ["3/4/26", "4/13/26"], ["2026-03-04", "2026-04-13"]),
        ("date", ["03.04.2026", "01/01/2026"], ["2026-04-03", "2026-01-01"]),
        ("date", ["3-Apr-26", "April 3rd, 2026", "3. April 2026", "20260403", "2026/4/3 0:00"], ["2026-04-03"] * 5),
        ("timestamp", ["3/14/2026 1:05 PM", "2026-03-14"], ["2026-03-14 13:05:00", "2026-03-14 00:00:00"]),
    ],
)
def test_number_and_date_formats(column_type, values, expected):
    assert column(values, column_type)[1] == expected


@pytest.mark.parametrize(
    ("column_type", "values", "message"),
    [
        ("numeric", ["1", "1.234"], r"row 3, column x: '1.234' is ambiguous.*1234 \(--decimal ,\) or 1.234"),
        ("integer", ["1,000"], "'1,000' is ambiguous"),
        (None, ["1,234"], "--decimal"),
        ("date", ["03/04/2026"], r"3 April 2026 \(--date-order dmy\) or 4 March 2026"),
        ("date", ["26/03/15"], "--date-order ymd"),
        (None, ["03/04/2026"], "--date-order"),
        ("date", ["13/04/2026", "04/13/2026"], "row 3.* does not agree with '13/04/2026'"),
        ("numeric", ["1.5", "1,5"], "row 3.* does not agree with '1.5'"),
        ("numeric(5,2)", ["1,5", "1,005"], "'1,005' would be rounded"),
        ("numeric", ["1,5", "12.34,5"], "is not a number"),
        ("integer", ["1.5"], "'1.5' is not a whole number"),
        ("integer", ["2147483648"], "too large for integer"),
        ("numeric(5,2)", ["1.5", "1.005"], "'1.005' would be rounded"),
        ("numeric(5,2)", ["1000"], "too large"),
        ("numeric", ["1,23,4"], "is not a number"),
        ("numeric", ["12%"], "is not a number"),
        *(("numeric(9,2)", [word], "--null") for word in ("NA", "NaN", "nan")),
        *(("numeric", [word], "not an amount") for word in ("NaN", "inf", "-Infinity")),
        *(("numeric", [text], "number") for text in ("1$2", "$1€", "(-$1)", "5 EURO", "$")),
        ("numeric", ["1 USD", "1 CHF"], "another currency"),
        ("numeric", ["$1", "€1"], "another currency"),
        ("double", ["1e999"], "out of the range"),
        ("date", ["2026-01-01", "2026-02-30"], "row 3.*is not a date"),
        ("date", ["today"], "is not a date"),
        ("date", ["13.04.55"], "two centuries"),
        ("date", ["2026-01-01 10:00"], "time of day"),
        ("date", ["2026-01-01T00:00:00Z"], "time of day"),
        ("timestamp", ["9999-12-31T23:30:00Z"], "outside the years"),
        ("timestamp", ["2026-01-01 10:00:00.1234567"], "is not a date and time"),
        ("timestamptz", ["2026-03-29 02:30:00"], "does not exist in Europe/Berlin"),
        ("timestamptz", ["2026-10-25 02:30:00"], "occurs twice.*--timezone"),
        ("jsonb", ["{a}"], "is not JSON"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(column_type, values, message):
    with pytest.raises(UnreadableFile, match=message):
        column(values, column_type, zone="Europe/Berlin")


def test_a_time_with_an_offset_is_taken_to_the_workspaces_zone():
    zones = {"zone": "Europe/Berlin", "timezone": "Asia/Tokyo"}
    assert column(["2026-01-31T23:30:00Z"], "timestamp", **zones)[1] == ["2026-02-01 00:30:00"]
    assert column(["2026-01-31T23:00:00Z"], "date", **zones)[1] == ["2026-02-01"]


def test_options_resolve_an_ambiguous_value():
    assert column(["1.234"], "numeric", decimal=",")[1] == ["1234"]
    assert column(["03/04/2026"], "date", date_order="mdy")[1] == ["2026-03-04"]
    assert column(["03/04/2026"], types={"X": "text"}) == ("text", ["03/04/2026"])


def test_the_deciding_value_may_be_in_the_last_row():
    content = "n;day\n" + "1.234;03/04/2026\n" * 100_000 + "0,5;04/13/2026\n"
    assert read(content, {"n": "numeric", "day": "date"})[1][0] == ("1234", "2026-03-04")


def test_commas_between_cells_suggest_a_decimal_point_unless_the_file_contradicts():
    assert column(["1.234"], "numeric", ",")[1] == ["1.234"]
    assert column(["1.234", "1,5"], "numeric", ",")[1] == ["1234", "1.5"]
    with pytest.raises(UnreadableFile, match="ambiguous"):
        read('a,b\n1.234,"1,5"\n')


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n52,5200;12.500\n", "12500"),
        ('a,b\n52.5200,"12,500"\n', "12500"),
        ("a;b\n52.5200;12.500\n", None),
        ("a;b\n52.5200;12,500\n", None),
        ("a\tb\n52.5200\t12.500\n", None),
        ('a,b\n"52,5200","12,500"\n', None),
    ],
)
def test_another_column_decides_the_decimal_mark_only_if_it_is_usual_for_the_separator(content, expected):
    if expected:
        assert read(content)[1][0][1] == expected
    else:
        with pytest.raises(UnreadableFile, match="--decimal"):
            read(content)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("n;m\n1.234;0,5\n", "Column n: '1.234' is ambiguous, and was read as 1234, as in the file's other columns."),
        ("n,m\n1.234,1\n", "Column n: '1.234' is ambiguous, and was read as 1.234, as is usual with commas"),
        ("day\n03.04.2026\n", "Column day: '03.04.2026' is ambiguous, and was read as 3 April 2026"),
        ("day\n31.12.99\n", "'31.12.99' was read as 31 December 1999"),
        ("n,m\n0.5,0420\n", "Column m: leading zeros were dropped, as in '0420'."),
    ],
)
def test_the_report_names_each_guess_and_dropped_zero(content, note):
    lines = report(content, {"n": "numeric", "m": "numeric", "day": "date"}).splitlines()
    assert len(lines) == 1
    assert note in lines[0]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1", "-2147483647"], "bigint"),
        (["1", "-20"], "integer"),
        (["1", "12345678901234567890"], "numeric"),
        (["1", "1.10"], "numeric"),
        (["1,5", "1.000.000"], "numeric"),
        (["1.5", "1e3"], "numeric"),
        (["true", "FALSE"], "boolean"),
        (["31.03.2026"], "date"),
        (["2026-03-31", "2026-03-31 10:00"], "timestamp"),
        (["2026-03-31T10:00:00+02:00"], "timestamptz"),
        *((["1", odd], "text") for odd in ("00420", "NA", "NaN", "2E5", "+4930123", "555 123", "$5", "true")),
        (["192.168.100.200"], "text"),
        (["1.2.10"], "text"),
        (["1.5", "1,5"], "text"),
        (["2026-02-30"], "text"),
        (["2026-03-31 10:00:00Z", "2026-03-31 10:00:00"], "text"),
        ([""], "text"),
    ],
)
def test_a_new_column_gets_a_type_that_loses_nothing(values, expected):
    assert column(values)[0] == expected


def test_the_odd_value_may_be_in_the_last_row():
    assert read("a,b\n" + "1234567,1234567\n" * 100_000 + "007,0.5\n")[0] == {"a": "text", "b": "numeric"}
