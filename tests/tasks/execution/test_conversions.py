"""On its way into a column a value keeps its meaning, or the activity fails."""

import json
import os
import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import ROUND_HALF_UP, Decimal
from zoneinfo import ZoneInfo

import pytest

from tests.spaces import Space
from workspaces.warehouse.connections import connect
from workspaces.warehouse.conversions import converting
from workspaces.warehouse.names import Login, Site

BERLIN = ZoneInfo("Europe/Berlin")
COLUMNS = {"day": "date", "at": "timestamp", "instant": "timestamptz", "flag": "boolean", "share": "numeric(12,2)"}
KEYS = {"by_id": "integer", "by_price": "numeric(8,2)", "by_day": "date"}
SEEDS = range(int(os.environ.get("SEEDS", 2)))
REFUSED = object()


@pytest.fixture(scope="module")
def space(installation):
    datasets = [
        {"code": "t", "columns": {**COLUMNS, "note": "text", "j": "jsonb"}},
        {"code": "texts", "columns": {"value": "text"}},
        *({"code": code, "columns": {"k": kind, "v": "text"}, "key": ["k"]} for code, kind in KEYS.items()),
    ]
    return Space({"timezone": BERLIN.key, "datasets": datasets})


def define(space, *operations, target="t", **activity):
    return space.define({"target": target, "empty": True, "operations": list(operations), **activity})


def ways(column, text):
    """Return each way of putting a text into a column of t, as an activity's keys."""
    return [
        {"operations": [{"insert": f"select '{text}' as {column}"}]},
        {"operations": [{"insert": "select 'x' as note"}, {"update": {"set": {column: f"'{text}'"}}}]},
        {"operations": [{"python": f"write([{{{column!r}: {text!r}}}])"}]},
        {"operations": [{"shell": f"printf '%s\\n' {column} '\"{text}\"' | write"}]},
        {"loadings": [{"dataset": "texts", "columns": {column: "value"}}]},
    ]


def draw(chance):
    """Yield a column, a text, and the value that it must become."""
    moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=chance.randrange(600_000))
    abroad = moment.astimezone(timezone(timedelta(minutes=chance.choice([-480, 0, 60, 330]))))
    local, day = moment.astimezone(BERLIN).replace(tzinfo=None), moment.date()
    short = chance.choice(["%d.%m.%y", "%m/%d/%y", "%y-%m-%d", "%d-%b-%y", "%y%m%d", "%d.%m.%Y", "%d/%m/%y %H:%M"])
    yield chance.choice(["day", "at", "instant"]), moment.strftime(short), REFUSED
    yield "day", day.strftime(chance.choice(["%Y-%m-%d", "%Y%m%d"])), day
    column, value = chance.choice([("day", local.date()), ("at", local), ("instant", moment)])
    yield column, abroad.isoformat(chance.choice("T ")), value
    yield "at", local.isoformat(), local
    yield "flag", *chance.choice([("1", True), ("no", False), ("7", REFUSED), ("-1", REFUSED)])
    number = Decimal(chance.randrange(-(10**8), 10**8)).scaleb(-chance.randrange(5))
    yield "share", str(number), number.quantize(Decimal("0.01"), ROUND_HALF_UP)
    yield "share", chance.choice(["NaN", "1,5", "Infinity", "0x10"]), REFUSED


@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_into_a_column_follows_one_rule(space, seed):
    chance = random.Random(seed)
    for column, text, expected in draw(chance):
        source = {"code": "fill", "level": 0, "target": "texts", "empty": True}
        source["operations"] = [{"insert": f"select '{text}' as value"}]
        for way in chance.sample(ways(column, text), 2):
            space.define(source, {"target": "t", "empty": True, **way})
            if expected is REFUSED:
                assert f"'{text}' cannot go into the column {column}" in space.fail()["error"], way
            else:
                space.run()
                assert space.column(f"select {column} from t") == [expected], (text, way)


@pytest.mark.parametrize(
    ("target", "operation", "value"),
    [
        ("by_id", {"merge": "select 1.4 as k"}, "1.4"),
        ("by_id", {"insert": "select 1.0000000000000002::float8 as k"}, "1.0000000000000002"),
        ("by_id", {"insert": "select '2.5'::jsonb as k"}, "2.5"),
        ("by_price", {"python": "write([{'k': 1.005}])"}, "1.005"),
        ("by_day", {"merge": "select timestamp '2026-03-31 10:00' as k"}, "2026-03-31 10:00:00"),
    ],
)
def test_a_key_is_never_rounded(space, target, operation, value):
    assert f"'{value}' cannot go into the column k" in define(space, operation, target=target).fail()["error"]


def test_computed_values_that_keep_their_meaning(space):
    define(space, {"merge": "select 4 / 2.0 as k"}, {"update": {"set": {"k": "k * 1.5"}}}, target="by_id").run()
    assert space.column("select k from by_id") == [3]
    query = "select date_trunc('month', date '2026-03-31') as day, 1 as flag, 2 / 3.0 as share, null as at"
    define(space, {"insert": query}).run()
    assert space.rows("select day, flag, share, at from t") == [(date(2026, 3, 1), True, Decimal("0.67"), None)]
    assert "'7' cannot go into the column flag" in define(space, {"insert": "select 7 as flag"}).fail()["error"]


def test_a_value_of_the_columns_own_type_is_not_checked(space):
    with connect(Site.of(space.workspace, space.workspace.editing_environment), Login.READER) as connection:
        for table, columns, is_key in [("t", COLUMNS, False), ("by_id", {"k": "integer"}, True)]:
            selected = ", ".join(converting(name, name, kind, is_key) for name, kind in columns.items())
            assert "tierflow" not in str(
                connection.execute(f"explain verbose select {selected} from {table}").fetchall()
            )


@pytest.mark.parametrize(
    "activity",
    [
        {"operations": [{"sql": "insert into t (note, day) values ('1.2.3', '${p}')"}]},
        {"operations": [{"sql": "select setv('x', date '${p}')"}]},
        {"operations": [{"insert": "select '${p}'::date as day"}]},
        {"operations": [{"delete": "day < '${p}'"}]},
        {"operations": [{"python": "list(query(\"select '31.03.26'::date\"))"}]},
        {"condition": "current_date < '${p}'"},
        {"slice": "day = '${p}'", "operations": [{"insert": "select '2031-03-26' as day"}]},
    ],
)
def test_a_short_date_in_an_authors_sql_is_refused(space, activity):
    space.define({"target": "t", **activity}, parameters={"p": {"default": "31.03.26"}})
    assert "'31.03.26' is not an ISO date" in space.fail()["error"]


def test_a_literal_that_only_looks_like_a_date_is_left_alone(space):
    statement = """
        insert into t (note, day, at, instant)
        values ('1.2.3', to_date('31.03.26', 'DD.MM.YY'), '2026-03-01 10:00+01', '2026-03-01 23:30Z')
    """
    define(space, {"sql": statement}, {"delete": "day <> to_date('31.03.26', 'DD.MM.YY')"}).run()
    assert space.rows("select note, day, at::text, instant from t") == [
        ("1.2.3", date(2026, 3, 31), "2026-03-01 10:00:00", datetime(2026, 3, 1, 23, 30, tzinfo=UTC))
    ]


@pytest.mark.parametrize("column", ["at", "day"])
def test_a_literal_does_not_lose_its_offset(space, column):
    statement = f"insert into t (instant, {column}) values ('2026-01-01T00:00Z', '2026-03-01T23:30Z')"
    assert "'2026-03-01T23:30Z' would lose its offset" in define(space, {"sql": statement}).fail()["error"]


def test_python_writes_the_json_that_it_read(space):
    documents = ['"123"', '"abc"', '"null"', "null", "12.5", "true", "[]", '{"a": null}']
    values = ", ".join(f"('{each}')" for each in documents)
    query = f"select j::jsonb, j::jsonb as note from (values {values}, (null)) x(j)"
    define(space, {"python": f"write(query({json.dumps(query)}))\nwrite([{{'j': '[1]'}}])"}).run()
    assert space.column("select j::text from t") == [*documents, None, "[1]"]
    assert space.column("select note from t")[:4] == ["123", "abc", "null", None]
