"""`query`, `write` and `setv`, on real workers."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from tests.tasks.activities import on
from tests.tasks.sandbox.texts import awkward_texts, for_each

COPY = {"python": "write(query({!r}))", "shell": 'query "{}" | write'}
both_languages = pytest.mark.parametrize("language", COPY)


def local(values):
    return {name: {"value": text} for name, text in values.items()}


def log_of(space, language, code, **properties):
    return space.define(on("t", {language: code}, **properties)).run().entry("A")["log"]


def test_python_reads_its_own_types(space):
    columns = "1, 1.50, 0.5::float8, true, null, '', date '2026-03-01', array[1, null], '{\"a\": 1}'::jsonb, 'a'::bytea"
    code = f"print(*map(repr, next(query('''select * from (select {columns}) q(a,b,c,d,e,f,g,h,i,j)''')).values()))"
    expected = "1 Decimal('1.50') 0.5 True None '' datetime.date(2026, 3, 1) [1, None] {'a': 1} b'a'\n"
    assert log_of(space, "python", code) == expected


def test_what_python_cannot_hold_passes_through_as_text(space):
    query = "select d::date from unnest(array['infinity', '2026-03-01', null]) d"
    space.define(on("kinds", {"python": COPY["python"].format(query)})).run()
    assert space.column("select d::text from kinds order by 1") == ["2026-03-01", "infinity", None]


def test_python_writes_its_own_types_and_a_missing_column_is_null(space):
    code = """from datetime import *; from decimal import Decimal
write([dict(i=2**62, n=Decimal("1E+30"), b=False), dict(D=date(2026, 3, 1), at=datetime(2026, 3, 1, 2), t="")])"""
    result = space.define(on("kinds", {"python": code})).run()
    assert space.rows("select * from kinds order by i") == [
        (2**62, Decimal(10**30), False, None, None, None),
        (None, None, None, date(2026, 3, 1), datetime.fromisoformat("2026-03-01 02:00"), ""),
    ]
    assert result.entry("A")["rows"] == {"operation 1 (python)": 2}


def test_csv_tells_null_from_empty_text(space):
    code = """printf 'id,v\\r\\n1,\\r\\n2,""\\r\\n3,"a,""b"\\r\\n' | write; query 'select id, v from t order by 1'"""
    assert log_of(space, "shell", code) == 'id,v\n1,\n2,""\n3,"a,""b"\n'
    assert space.column("select v from t order by id") == [None, "", 'a,"b']


@both_languages
def test_any_text_survives_from_a_parameter_through_query_and_write(space, language):
    texts = [text for text in ["\\.", "\\N", *awkward_texts(language, count=10)] if "${" not in text]
    rows, values = for_each("('${V}'),", texts)
    query = f"select row_number() over () as id, v from (values {rows} (null)) q(v)"
    space.define(on("t", {language: COPY[language].format(query)}, parameters=local(values))).run()
    assert space.column("select v from t order by id") == [*texts, None]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", """v = "${v}"; print(next(query(f"select {literal(v)} as v"))["v"])"""),
        ("python", """print(next(query("select '${v}' as {}".format("v")))["v"])"""),
        ("shell", 'query "select $(literal ${v}) as v" | tail -1'),
    ],
)
def test_a_script_can_build_sql_around_a_value(space, language, code):
    assert log_of(space, language, code, parameters=local({"v": "O'Neil"})) == "O'Neil\n"


@both_languages
def test_many_rows_stream_from_the_target_into_itself(space, language):
    seed = {"insert": "select g as id, repeat('x', 100) as v from generate_series(1, 30000) g"}
    space.define(on("t", seed, {language: COPY[language].format("select -id as id, v from t")})).run()
    assert space.rows("select count(*), sum(id), count(distinct v) from t") == [(60000, 0, 1)]


def test_a_query_may_be_left_unread(space):
    endless = "select generate_series(1, 2000000000) as n"
    assert log_of(space, "shell", f"query '{endless}' | head -1; echo on") == "n\non\n"
    assert log_of(space, "python", f"for _ in range(120): row = next(query('{endless}'))\nprint(row)") == "{'n': 1}\n"


def test_rows_keep_to_the_typology_and_the_slice(space):
    space.define(on("plan", {"python": "write([{'id': 1}])"}, typology="budget")).run()
    space.define(on("plan", {"python": "write([{'id': 2}])"}, typology="actual", slice="id > 1")).run()
    space.define(on("plan", {"python": "write([{'id': 1}])"}, typology="actual", slice="id > 1"))
    assert "outside the slice" in space.fail()["error"]
    space.define(on("plan", {"python": "write([{'id': 3, 'typology': 'budget'}])"}, typology="actual"))
    assert "its own typology" in space.fail()["error"]
    assert space.rows("select id, typology from plan order by 1") == [(1, "budget"), (2, "actual")]


@pytest.mark.parametrize(
    ("language", "code", "message"),
    [
        ("python", "try: query('select nope')\nexcept BaseException: pass", '"nope" does not exist'),
        ("shell", "query 'select 1/0' || true", "division by zero"),
        ("shell", "printf 'id\\nx\\n' | write || true", "'x' cannot go into the column id"),
        ("shell", "printf 'id,v\\n2\\n' | write", "line 2 has 1 cells, but the header has 2"),
        ("python", "write([{'id': 2, 'vv': 1}])", "has no column vv"),
        ("python", "write({'id': 2})", "write([row])"),
        ("python", "write([{'id': 2, 'v': '\\0'}])", "NUL"),
        ("python", "query('select * from other')", "neither its target nor in the activity's reads"),
        ("python", "query('commit')", "query"),
        ("python", "query('select ${v}')", "Parameter v at line 1"),
        ("python", """sql = "select '${v}'"; query(sql)""", "parameter v contains a quote"),
        ("shell", """v=${v}; query "select '$v'" """, "parameter v contains a quote"),
        ("python", "setv('n', 'x' * 70_000)", "64 KiB"),
        ("python", "raise SystemExit(3)", "status 3"),
        ("python", "x = b'x' * 3 * 2**30", "memory limit of 1,024 MB"),
        ("python", "write([{'id': 2, 'v': 'x' * 34_000_000}])", "limit of 32 MB"),
        ("python", "kept = [query('select 1') for _ in range(101)]", "limit of 100 queries"),
        ("shell", "if then", "line 1: syntax error"),
        ("shell", "true\nnope", "status 127 (line 2)"),
    ],
)
def test_an_error_is_final_and_changes_nothing(space, language, code, message):
    properties = {"outputs": {"n": {}}, "parameters": local({"v": "' or '' = '"} if "${v}" in code else {})}
    result = space.define(on("t", {"python": "write([{'id': 1}])"}, {language: code}, **properties)).fail()
    assert message in result["error"]
    assert "operation 2" in result["error"]
    assert space.rows("select * from t") == []


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "setv('a', 1); setv('a', ' é\\n'); setv('c', 1); print('b=1', 'setv b 1')"),
        ("shell", "setv a 1; setv a $' é\\n'; setv c 1; echo b=1 setv b 1"),
    ],
)
def test_the_last_setv_wins_and_printing_never_assigns(space, language, code):
    entry = space.define(on("t", {language: code}, outputs={"a": {}, "b": {}})).run().entry("A")
    assert entry["outputs"] == {"a": " é\n"}
    assert entry["warnings"] == ["setv of c was ignored: no such output is declared."]


def test_scripts_run_in_the_workspaces_time_zone(make_space):
    space = make_space("timezone: Asia/Tokyo\ndatasets: [{code: t, columns: {id: integer}}]")
    assert log_of(space, "shell", "date +%z") == "+0900\n"
