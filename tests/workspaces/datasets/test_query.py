import json

import pytest

from tests.cast import Cast
from workspaces.warehouse.names import Login
from workspaces.warehouse.queries import QueryError, first_rows, preview, reading, sample


@pytest.fixture(scope="module")
def house(shared_house):
    shared_house.save("t", {"n": "integer", "note": "text"})
    shared_house.sql("""insert into t values (-1, '=1+1'), (2, ''), (null, null), (4, 'a,"b"')""")
    return shared_house


def test_csv_tells_null_from_empty_and_contains_no_formula(installation, house):
    result = installation.cli("query", house.code, "table t")
    assert result.stdout == 'n,note\n-1,\'=1+1\n2,""\n,\n4,"a,""b"""\n'


def test_json_contains_postgresql_text(installation, house):
    sql = "select true as b, 1.50, array[1], '{\"a\":1}'::jsonb, null, '100%s', date '2026-03-01';"
    reply = json.loads(installation.cli("query", house.code, sql, "--json").stdout)
    assert reply["columns"][0] == "b"
    assert reply["rows"] == [["t", "1.50", "{1}", '{"a": 1}', None, "100%s", "2026-03-01"]]


def test_a_late_error_leaves_one_object(installation, house):
    result = installation.cli("query", house.code, "select 1 / (5000 - n) from generate_series(1, 5000) n", "--json")
    assert (result.returncode, json.loads(result.stdout)) == (2, {"error": "division by zero."})


def test_an_outsider_finds_no_workspace(installation, house):
    result = installation.cli("query", house.code, "table t", "--as", Cast(house.workspace).outsider)
    assert (result.returncode, result.stdout) == (2, "")
    assert "There is no workspace" in result.stderr


@pytest.mark.parametrize("run", [first_rows, preview])
def test_first_rows_and_the_place_of_an_error(house, run):
    found = run(house.site(), "select generate_series(1, 1e12::bigint) as n, repeat('x', 9999)", 2)
    assert ([row[0] for row in found.rows], found.has_more, len(found.rows[0][1])) == (["1", "2"], True, 501)
    assert [column.name for column in run(house.site(), "select * from t where false", 2).columns] == ["n", "note"]
    with pytest.raises(QueryError, match='Line 2, column 8: column "nope" does not exist'):
        run(house.site(), "select 'ä',\n  'ö', nope from t", 2)


@pytest.mark.parametrize("run", [first_rows, preview])
@pytest.mark.parametrize(
    "sql",
    ["", "delete from t", "delete from t returning n", "commit; delete from t", "select 1; select 2", "select '\0'"],
)
def test_only_one_reading_statement_runs(house, run, sql):
    with pytest.raises(QueryError):
        run(house.site(), sql, 5)
    assert house.sql("select count(*) from t") == [(4,)]


def test_the_deadline_ends_the_query(house):
    with pytest.raises(QueryError, match=r"ended after 0\.2 seconds"), reading(house.site(), seconds=0.2) as connection:
        sample(connection, "select set_config('statement_timeout', '0', false), pg_sleep(60)", 1)


def test_a_changed_password_is_repaired(house):
    house.sql("alter role current_user password 'mine'", Login.READER)
    assert first_rows(house.site(), "select 1", 1).rows == [("1",)]
