"""Distinguishing the header from notes and data, and the separator from the values."""

import pytest

from tests.workspaces.files.samples import read, sheets
from workspaces.files.options import UnreadableFile

pytestmark = pytest.mark.usefixtures("command_messages")

COLUMNS = {"day": "date", "text": "text", "amount": "numeric"}
ROW = ["2026-01-02", "Shop", "-3.5"]
PREAMBLES = [
    [["Account:", "Savings"], [], ["From:", "01.01.2026"], ["To:", "31.01.2026"], ["Balance:", "12,00 EUR"], []],
    [["Account:", "Savings"], ["Owner:", "Ana"], ["Branch:", "North"]],
    [["Account", "Savings"], ["From", "01.01.2026"], ["Balance", "12"], []],
    [["Statement"], ["of January"]],
]


def as_text(rows, end=""):
    return "".join(";".join(row) + end * bool(row) + "\n" for row in rows)


@pytest.mark.parametrize("columns", [None, COLUMNS])
@pytest.mark.parametrize("save", [as_text, lambda rows: as_text(rows, ";"), lambda rows: sheets(S=rows)])
@pytest.mark.parametrize("preamble", PREAMBLES)
def test_a_short_table_is_found_under_a_preamble(preamble, save, columns):
    assert read(save([*preamble, ["Day", "Text", "Amount"], ROW]), columns) == (COLUMNS, [tuple(ROW)])


@pytest.mark.parametrize(
    "content",
    [
        "supplier\nOne\nTwo\nThree, Ltd.\n",
        "supplier\nOne, Ltd.\nTwo, Ltd.\n",
        "name,town\nAl,Pisa\nBo,Lund,Sweden\nCy,Linz,Austria\n",
        sheets(S=[["name", "town"], ["Al", "Pisa"], ["Bo", "Lund", "Sweden"], ["Cy", "Linz", "Austria"]]),
        "Amounts in euros, not audited\nitem,amount\na,1\nb,2\n",
        "Source: ledger,draft\nname,town\nAl,Pisa\n",
        "Rent,$5.00\nFood,$7.25\n",
        "Rent,(5.00)\nFood,7\n",
        "Rent,3-Apr-26\nFood,14-May-26\n",
        "2025,Rent\n2026,Food\n",
        "INV-001,Rent\nINV-002,Food\n",
        "Al,EUR\nBo,EUR\n",
        "region,n\nNorth,1\nSouth,2\n\nitem,a,b\nx,1,2\n",
        "item,amount\n,EUR\na,1\nb,2\n",
        "name,town\nAl,Pisa\nname,town\nBo,Lund\n",
    ],
    ids=range(15),
)
def test_data_and_notes_are_not_mistaken_for_the_header(content):
    with pytest.raises(UnreadableFile, match=r"--header-row|where the table has"):
        read(content)


@pytest.mark.parametrize(
    "content", ["2026-01-01,Rent,5\nday,text,amount\n", "day,text\n2026-01-01,a\n\nday,text,amount\n"]
)
def test_data_above_a_known_header_is_not_dropped(content):
    with pytest.raises(UnreadableFile, match="--header-row"):
        read(content, COLUMNS)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Account,2025,2026\nRent,1500,2300\n", ["account", "2025", "2026"]),
        ("#,name\nA,Al\nB,Bo\n", ["column_1", "name"]),
        ("Staff\n\nname,town\nAl,Pisa\n", ["name", "town"]),
        ("Staff\nname,town,country\nAl,Pisa,Italy\n", ["name", "town", "country"]),
        ("name,n\nAl,NA\nBo,1\n", ["name", "n"]),
    ],
)
def test_ordinary_headers_raise_no_doubt(content, names):
    assert list(read(content)[0]) == names


@pytest.mark.parametrize("columns", [None, {"v": "numeric"}])
def test_one_column_of_decimal_commas(columns):
    assert read("v\n1,50\n  \n2\n-1.002,75\n", columns)[1] == [("1.50",), ("2",), ("-1002.75",)]
    with pytest.raises(UnreadableFile, match="--decimal"):
        read("v\n1,500\n", columns)


@pytest.mark.parametrize("columns", [None, {"id": "integer", "name": "text", "note": "text"}])
@pytest.mark.parametrize("separator", [", ", ";  ", " | "])
def test_spaces_at_every_separator_belong_to_it(separator, columns):
    rows = [["id", "name", "note"], ["1", "Al B", '" x, y;\n| z"'], ["2", "", "c"]]
    content = "".join(separator.join(row) + "\n" for row in rows)
    assert read(content, columns)[1] == [("1", "Al B", " x, y;\n| z"), ("2", None, "c")]


def test_spaces_at_some_separators_belong_to_the_values():
    assert read("id, name\n1, Al\n2,Bo\n")[1] == [("1", " Al"), ("2", "Bo")]
    assert read('id, name\n1, Al\n2,"Bo"\n')[1] == [("1", "Al"), ("2", "Bo")]


@pytest.mark.parametrize(
    "content",
    [
        "item,n\na,1.5\nb,2\nTotal,3.5\n\n",
        "item;n\na;1.000,50\nb;-1.000,50\nSumme:;0,00\n",
        "item,n\na,1\nb,2\nSubtotal,3\nGrand total,3\n",
        sheets(S=[["item", "n"], ["a", 0.1], ["b", 0.2], [], ["TOTAL", 0.1 + 0.2]]),
    ],
    ids=range(4),
)
def test_a_last_row_that_adds_up_the_others_needs_a_decision(content):
    with pytest.raises(UnreadableFile, match="it is the total of the rows above"):
        read(content)
    assert len(read(content, skip_last=0)[1]) == len(read(content, skip_last=1)[1]) + 1


def test_a_firm_may_be_called_total():
    assert read("firm,n\nShell,1\nEni,2\nTotal,4\n")[1][-1] == ("Total", "4")
