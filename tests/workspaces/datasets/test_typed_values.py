"""Retyping a column and the row filter read text by the files' rules."""

from datetime import date
from decimal import Decimal

import pytest

from tests.workspaces.datasets.house import unique
from workspaces.datasets.browsing import Selection, browse
from workspaces.datasets.losses import DataLoss
from workspaces.errors import Refusal
from workspaces.warehouse.catalog import Table


def with_texts(house, *texts):
    code = unique("d")
    house.save(code, {"text": "text"})
    house.sql(f"insert into {code} values " + ", ".join(f"('{text}')" for text in texts) + ", (null)")
    return code


@pytest.mark.parametrize(
    ("texts", "kind", "values"),
    [
        (["31.01.2026", "01.02.26"], "date", [date(2026, 1, 31), date(2026, 2, 1)]),
        (["03/04/2026", "03/31/2026"], "date", [date(2026, 3, 4), date(2026, 3, 31)]),
        (["1.500", "2,25", ""], "numeric", [1500, Decimal("2.25"), None]),
        (["1.500", "2.25"], "double", [1.5, 2.25]),
    ],
)
def test_a_retyped_column_is_read_like_a_file(shared_house, texts, kind, values):
    code = with_texts(shared_house, *texts)
    with pytest.raises(DataLoss, match="becomes"):
        shared_house.save(code, {"text": kind})
    shared_house.save(code, {"text": kind}, allow_data_loss=True)
    assert shared_house.sql(f"table {code}") == [(value,) for value in [*values, None]]


@pytest.mark.parametrize(("text", "kind"), [("1.500", "numeric"), ("03/04/2026", "date")])
def test_an_ambiguous_column_is_not_retyped(shared_house, text, kind):
    code = with_texts(shared_house, text)
    with pytest.raises(Refusal, match=f"cannot become {kind}: '{text}' is ambiguous. Correct such values"):
        shared_house.save(code, {"text": kind}, allow_data_loss=True)


def test_both_layers_are_read_alike(shared_house):
    code = with_texts(shared_house, "2,25")
    copy = f"{shared_house.code}_reporting.{code}"
    shared_house.sql(f"insert into {copy} values ('1.500')")
    shared_house.save(code, {"text": "numeric"}, allow_data_loss=True)
    assert shared_house.sql(f"table {copy}") == [(1500,)]


def test_the_row_filter_reads_its_value_like_a_file(shared_house):
    code, site = unique("d"), shared_house.site()
    shared_house.save(code, {"id": "integer", "day": "date"})
    shared_house.sql(f"insert into {code} values (1, '2026-01-31'), (1500, '2031-01-26')")
    table = Table.declared(site.schema, shared_house.workspace.datasets.get(code=code))

    def found(*selection):
        return [row[0] for row in browse(site, table, Selection(*selection)).rows]

    assert found("day", "is", "31.01.2026") == found("day", "is", "31.01.26") == found("id", "at most", "1,5") == ["1"]
    assert found("id", "is", "1,500.00") == ["1500"]
    with pytest.raises(Refusal, match=r"^'1.500' is ambiguous. Write a number"):
        found("id", "at least", "1.500")
    assert found("", "at least", "9") == found("", "is", "1500.00") == found("", "at least", "2027-01-01") == ["1500"]
    assert found("", "at most", "9") == found("", "is", "31.01.2026") == ["1"]
    for neither in ("north", "1.500"):
        with pytest.raises(Refusal, match="Choose the column"):
            found("", "at least", neither)
