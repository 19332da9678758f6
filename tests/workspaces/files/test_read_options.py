"""Leaving out a header, last rows and columns, and matching headers that look alike."""

from itertools import permutations

import pytest

from tests.workspaces.files.samples import parquet_file, read, sheets
from workspaces.files.options import UnreadableFile
from workspaces.files.parsing.header_names import match_names, plain_names, recorded_names

pytestmark = pytest.mark.usefixtures("command_messages")

COLUMNS = {"item": "text", "amount": "integer"}
ROWS = [("a", "1"), ("b", "2")]


@pytest.mark.parametrize(
    "content",
    ["a,1\nb,2\n", "\ufeffa;1\n\nb;2", "\na,1,\nb,2,\n", "sep=|\na|1\nb|2\n", sheets(S=[[], ["a", 1], ["b", 2]])],
    ids=range(5),
)
def test_without_a_header_columns_go_by_position(content):
    assert read(content, COLUMNS, no_header=True) == (COLUMNS, ROWS)
    assert list(read(content, no_header=True)[0])[:2] == ["column_1", "column_2"]


def test_without_a_header_the_number_of_columns_must_agree():
    assert read("1,50\n2,75\n", {"v": "numeric"}, no_header=True)[1] == [("1.50",), ("2.75",)]
    with pytest.raises(UnreadableFile, match="has 1 column"):
        read("a\nb\n", COLUMNS, no_header=True)
    with pytest.raises(UnreadableFile, match="--ignore-column column_3"):
        read("a,1,x\nb,2,y\n", COLUMNS, no_header=True)
    assert read("Title\nx,a,1\ny,b,2\n", COLUMNS, no_header=True, header_row=1, ignore_column=["column_1"])[1] == ROWS


@pytest.mark.parametrize("columns", [None, COLUMNS])
@pytest.mark.parametrize(
    "content",
    [
        "item,amount\na,1\nb,2\nTotal,three\n\nEnd of list\n\n",
        "item,amount\na,1,\nb,2,\nSigned, at noon, by, us\nEnd",
        sheets(S=[["item", "amount"], ["a", 1], ["b", 2], [], ["Total", 3], ["End"]]),
        parquet_file({"item": ["a", "b", "c", "d"], "amount": [1, 2, 3, 4]}),
    ],
    ids=range(4),
)
def test_last_rows_are_skipped_whatever_they_contain(content, columns):
    assert read(content, columns, skip_last=2)[1] == ROWS
    assert read(content, COLUMNS, skip_last=9)[1] == []


def test_skipping_hides_no_error_above_and_spans_batches():
    with pytest.raises(UnreadableFile, match="row 3: it has 1 cell"):
        read("item,amount\na,1\nb\nEnd\n", COLUMNS, skip_last=1)
    assert len(read("item,amount\n" + f"{'a' * 1000},1\n" * 3000, COLUMNS, skip_last=2500)[1]) == 500


@pytest.mark.parametrize("columns", [None, COLUMNS])
def test_ignored_columns_may_contain_anything_or_be_absent(columns):
    content = "item,My Note,amount,\na,03/04/2026,1,x\nb,,2,\n"
    assert read(content, columns, ignore_column=["my note", "column_4", "absent"]) == (COLUMNS, ROWS)


@pytest.mark.parametrize(
    "headers",
    [
        ["Amount (€)", "Amount ($)", "Amount"],
        ["Margin", "Margin %", "# Margin"],
        ["Change (+)", "Change (-)"],
        ["€", "$"],
        ["a/b", "a.b", "A B"],
        ["x" * 70 + "1", "x" * 70 + "2"],
    ],
)
def test_similar_headers_keep_their_columns_in_any_order(headers):
    names = dict(zip(headers, plain_names(headers), strict=True))
    for order in permutations(headers):
        assert match_names(order, list(names.values())) == {index: names[each] for index, each in enumerate(order)}


@pytest.mark.parametrize("header", ["Amount ($),Amount (€)", "Amount (€),Amount ($)", "Amount ($),id"])
def test_numbered_columns_are_not_matched_by_position(header):
    with pytest.raises(UnreadableFile, match="Rename the right one to amount_"):
        read(f"{header}\n1,2\n", dict.fromkeys(["id", "amount", "amount_2"], "integer"))


def test_a_symbol_is_ignored_only_where_it_does_not_distinguish_columns():
    assert match_names(["Amount ($)"], ["amount"]) == {0: "amount"}
    assert match_names(["Amount ($)"], ["amount_euro", "amount_dollar"]) == {0: "amount_dollar"}
    assert match_names(["Amount ($)", "Amount (€)"], ["amount"]) == {}
    assert recorded_names(["Amount ($)", "Amount (€)"], ["amount", "amount_2"]) == ["amount", "amount_2"]
