"""What must hold on every engine outside PostgreSQL. The queries here are valid in all their dialects."""

from decimal import Decimal

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from tests.tasks.activities import on
from workspaces.datasets.recording import Origin, recording
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.versions import Kind

TRICKY = [
    "",
    "'",
    '"',
    "\\",
    "\\'",
    "\\N",
    "\\.",
    ",",
    "\n",
    "\r",
    "\t",
    "\u00a0",
    "\ufeff",
    "$1",
    "$$",
    "--",
    "/*",
    "?",
]
CHARACTERS = st.characters(exclude_characters="\0", exclude_categories=["Cs"])
TEXTS = st.lists(st.sampled_from([*TRICKY, "NULL", ":a", "{a}"]) | st.text(CHARACTERS, max_size=5)).map("".join)
JSON = st.sampled_from(['{"a": [1.10, null, "\\u00e9\\n"]}', "null", '""', "123456789012345678901234567890.123456789"])


def decimals(whole, scale):
    return st.builds(lambda n: f"{n}e-{scale}", st.integers(1 - 10 ** (whole + scale), 10 ** (whole + scale) - 1))


VALUES = {
    "text": TEXTS,
    "integer": st.integers(-(2**31), 2**31 - 1),
    "bigint": st.integers(-(2**63), 2**63 - 1),
    "numeric": decimals(20, 18) | decimals(3, 2) | decimals(20, 0) | decimals(0, 18),
    "numeric(12,2)": decimals(10, 2),
    "numeric(38,10)": decimals(28, 10),
    "numeric(60,30)": decimals(20, 5),
    "double": st.floats(),
    "boolean": st.booleans(),
    "date": st.dates(),
    "timestamp": st.datetimes(),
    "timestamptz": st.datetimes().map(lambda moment: f"{moment}+00"),
    "jsonb": JSON,
}
TYPES = {f"c{index}": kind for index, kind in enumerate(VALUES)}
ROWS = st.lists(st.tuples(*(st.none() | values.map(str) for values in VALUES.values())), max_size=40)


def row_with(**by_type):
    return tuple(by_type.get(kind) for kind in VALUES)


def replace_rows(space, code, rows):
    """Give a dataset these rows, each value as text, and a new version."""
    table = Table.declared(space.code, space.workspace.datasets.get(code=code))
    with connect_as_owner() as owner, owner.transaction(), recording(owner, Origin(Kind.LOAD, "test")) as change:
        change.will_write(table, replaces=True)
        owner.execute(f"delete from {table.sql}")
        with owner.cursor().copy(f"copy {table.sql} from stdin") as copy:
            for row in rows:
                copy.write_row(row)


def crossing_space(make_space, engine):
    """Each row goes to the engine twice: from a dataset's copy, and from what the activity has just written."""
    datasets = [{"code": code, "columns": dict(TYPES)} for code in ("source", "copied", "doubled")]
    space = make_space(
        {"timezone": "Europe/Amsterdam", "datasets": [*datasets, {"code": "said", "columns": {"v": "text"}}]}
    )
    doubling = on("doubled", {"insert": "select * from doubled"}, loadings=[{"dataset": "source"}], code="B")
    activities = [
        on("copied", {"insert": "select * from source"}),
        doubling,
        on("said", {"insert": "select /* it's */ '<${v}>' as v -- '"}, code="C"),
    ]
    return space.define(*(each | {"engine": engine, "empty": True} for each in activities), parameters={"v": {}})


def assert_crosses(space, rows, value=""):
    replace_rows(space, "source", rows)
    space.run(parameters={"v": value})
    # Plain numeric keeps its value, but may gain zeros at its end.
    shown = ", ".join(
        f"trim_scale({name})::text" if kind == "numeric" else f"{name}::text" for name, kind in TYPES.items()
    )
    source, copied, doubled = (
        sorted(space.rows(f"select {shown} from {code}"), key=repr) for code in ("source", "copied", "doubled")
    )
    assert len(source) == len(rows)
    assert copied == source
    assert doubled == sorted(source * 2, key=repr)
    assert space.column("select v from said") == [f"<{value}>"]


def test_every_type_and_any_text_cross_exactly(make_space, engine):
    space = crossing_space(make_space, engine)

    @settings(
        max_examples=6, deadline=None, suppress_health_check=list(HealthCheck), phases=[Phase.explicit, Phase.generate]
    )
    @given(ROWS, TEXTS)
    @example([row_with(text=text) for text in reversed(TRICKY)], "".join(TRICKY))
    @example([row_with(text="\ufeffa", double="-0", numeric="-0.000000001", timestamptz="1900-01-01 00:00+00")], "\\")
    def crosses(rows, value):
        assert_crosses(space, rows, value)

    crosses()


@pytest.mark.parametrize("unfit", ["NaN", "1" * 20 + "." + "1" * 19])
def test_a_column_that_does_not_fit_fails_only_the_queries_that_use_it(make_space, engine, unfit):
    space = make_space(
        "datasets: [{code: t, columns: {n: integer, amount: numeric}}, {code: out, columns: {n: numeric}}]"
    )
    replace_rows(space, "t", [(1, unfit), (2, "5")])
    space.define(on("out", {"insert": "select sum(n) as n from t"}, engine=engine)).run()
    error = space.define(on("out", {"insert": "select max(amount) as n from t"}, engine=engine)).fail()["error"]
    assert "the column amount of t" in error
    assert space.column("select n from out") == [Decimal(3)]
