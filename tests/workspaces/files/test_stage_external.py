"""The external database is a scratch database on the tests' own server."""

from datetime import date
from decimal import Decimal

import pytest

from tests.cast import unique
from tests.installation import wait_for
from workspaces.errors import Forbidden, Refusal
from workspaces.models import Connection
from workspaces.sources.connections import save_connection, try_connection
from workspaces.sources.databases import open_query
from workspaces.sources.staging import preview_source, stage_source
from workspaces.warehouse.connections import connect
from workspaces.warehouse.names import Login


@pytest.fixture
def erp(store, scratch_database):
    place = {key: scratch_database[key] for key in ("host", "port", "user")}
    connection = Connection(name=unique("erp"), database="scratch", sslmode="prefer", **place)
    save_connection(store.actor, connection, scratch_database["password"], [store.workspace])
    return connection


def staged(store, erp, query, is_stopped=lambda: False):
    with connect(store.site(), Login.RUNNER) as connection, connection.transaction():
        columns = stage_source(connection, "source", open_query(store.workspace, erp.name, query, "UTC"), is_stopped)
        return list(columns), connection.execute("table source").fetchall()


def test_rows_arrive_with_their_names_and_types(store, erp, pg):
    mood = unique("mood")
    pg.execute(f"create type {mood} as enum ('fine')")
    query = rf"""select 1.5::numeric(4,2) "A b", date '2026-03-04' d, 'a\b%' t, 'fine'::{mood} m, array[1] l, null n;"""
    assert staged(store, erp, query) == (
        ["A b", "d", "t", "m", "l", "n"],
        [(Decimal("1.50"), date(2026, 3, 4), "a\\b%", "fine", [1], None)],
    )
    preview = preview_source(open_query(store.workspace, erp.name, "select generate_series(1, 100) as n", "UTC"))
    assert (preview.columns, len(preview.rows), preview.rows[0]) == ({"n": "int4"}, 20, ("1",))
    long = preview_source(open_query(store.workspace, erp.name, "select repeat('x', 1000000) as note", "UTC"))
    assert len(long.rows[0][0]) < 1000


def test_the_query_cannot_write(store, erp, pg):
    table = unique("t")
    pg.execute(f"create table {table} as select 1 as n")
    for query in (f"delete from {table} returning n", f"commit; delete from {table}"):
        with pytest.raises(Refusal, match=r"read-only|multiple commands"):
            staged(store, erp, query)
    assert pg.execute(f"table {table}").fetchall() == [(1,)]


def test_an_error_has_its_position(store, erp):
    with pytest.raises(Refusal, match='"nope" does not exist') as caught:
        staged(store, erp, "select 'ä', nope")
    assert caught.value.position == 12


def test_a_connection_that_drops_halfway_raises(store, erp):
    query = "select n < 50000 or pg_terminate_backend(pg_backend_pid()) from generate_series(1, 90000) n"
    with pytest.raises(Refusal, match=f"The query on {erp} failed"):
        staged(store, erp, query)


def test_stopping_cancels_a_silent_query(store, erp, pg):
    def is_sleeping():
        return pg.execute("select from pg_stat_activity where datname = 'scratch' and wait_event = 'PgSleep'").rowcount

    with pytest.raises(Refusal, match="was stopped"):
        staged(store, erp, "select pg_sleep(600)::text", is_sleeping)
    wait_for(lambda: not is_sleeping(), 10)


def test_only_allowed_workspaces_use_it(dev_prod, erp):
    with pytest.raises(Forbidden, match="no permission"):
        staged(dev_prod, erp, "select 1")


def test_the_password_is_kept_secret(store, erp, scratch_database):
    assert scratch_database["password"] not in erp.password
    assert "works" in try_connection(store.actor, erp)
    save_connection(store.actor, erp, "not-the-password", [])
    with pytest.raises(Refusal, match="authentication failed") as caught:
        try_connection(store.actor, erp)
    assert "not-the-password" not in str(caught.value)
    erp.database = "another"
    with pytest.raises(Refusal, match="enter the password again"):
        save_connection(store.actor, erp, None, [])


def test_a_loading_converts_by_the_rule_and_fails_when_a_column_is_renamed(store, erp, pg, make_space):
    table = unique("t")
    pg.execute(f"create table {table} as select 1 as id, '2026-03-31' as day")
    datasets = [{"code": table, "columns": {"id": "integer", "day": "date", "note": "text"}}]
    space = make_space({"datasets": datasets}, store.code)
    space.define({"target": table, "loadings": [{"connection": erp.name, "query": f"select * from {table}"}]}).run()
    pg.execute(f"update {table} set day = '31.03.26'")
    assert "'31.03.26' cannot go into the column day" in space.fail()["error"]
    pg.execute(f"alter table {table} rename day to booked")
    assert "no longer has a column for day" in space.fail()["error"]
    assert space.rows(f"table {table}") == [(1, date(2026, 3, 31), None)]
