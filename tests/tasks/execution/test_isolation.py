import pytest

from tests.tasks.activities import note, on, sql

DEFERRED = """
create temp table fuse (n int);
create function pg_temp.later() returns trigger language plpgsql
as $$ begin insert into other values (1); return null; end $$;
create constraint trigger later after insert on fuse initially deferred for each row execute function pg_temp.later();
insert into fuse values (1)
"""


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("insert into other values (1)", "changed other"),
        ("do $$ begin execute 'trunc' || 'ate other'; end $$", "changed other"),
        (DEFERRED, "changed other"),
        ("update plan set n = 1", "typology actual"),
        ("insert into plan values (1, 1, 'actual')", "typology actual"),
        ("insert into $WS_reporting.plan values (1, 1, 'budget')", "reporting layer"),
        ("create table lasting (n int)", "permission denied"),
        ("alter role current_user set work_mem = '1GB'", "leave nothing behind"),
        ("alter role current_user password 'mine'", "leave nothing behind"),
        ("insert into tierflow.receipts values (gen_random_uuid())", "leave nothing behind"),
        ("select * from tierflow.receipts", "permission denied"),
        ("select set_config('search_path', '$WS_reporting', true); select * from other", "could not be worked out"),
    ],
)
def test_sql_cannot_use_tables_outside_its_resources(space, script, words):
    activity = on("plan", {"insert": "select 5 as id"}, {"sql": script}, typology="budget", update_reporting=True)
    assert words in space.define(activity).fail()["error"]
    assert (
        space.rows("select 1 from other union all select 1 from plan union all select 1 from $WS_reporting.plan") == []
    )


def test_a_typology_named_as_a_literal_may_be_changed(space):
    script = "insert into plan values (1, 1, 'budget'); update plan set n = 2 where typology = 'budget'"
    space.define(on("plan", {"sql": script}, typology="budget")).run()
    assert space.column("select n from plan") == [2]


def test_a_reporting_filter_cannot_call_what_the_activity_made(space):
    function = """create function pg_temp.f() returns bool language sql
        as $$ insert into $WS_reporting.log values ('x') returning true $$"""
    space.define(
        on(
            "log",
            {"insert": "select 'a' as v"},
            {"sql": function},
            update_reporting=True,
            reporting_filter="pg_temp.f()",
        )
    ).fail()
    assert space.rows("select * from $WS_reporting.log") == []


def test_a_run_condition_can_only_read(space):
    condition = "query_to_xml('select 1', true, true, '') is not null and setv('x', 1) = '1'"
    assert space.define(note("ran", condition=condition)).run().states == {"A": "succeeded"}
    assert "read" in space.define(note("ran", condition="exists (select from log for update)")).fail()["error"]


def test_a_reused_connection_starts_clean(space):
    litter = """
        create temp table log (v text); prepare mine as select 1; declare held cursor with hold for select 1;
        select pg_advisory_lock(1), set_config('timezone', 'Asia/Tokyo', false), setv('x', 1); listen somewhere
    """
    leftovers = """concat_ws(' ', current_setting('timezone'), (select count(*) from pg_prepared_statements),
        (select count(*) from pg_cursors where name <> ''), (select count(*) from pg_listening_channels()),
        (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()),
        (select count(*) from log))"""
    result = space.define(
        sql(litter), on("log", {"insert": f"select {leftovers} as v"}, code="B", level=2, outputs={"x": {}})
    ).run()
    assert space.column("select v from log") == ["UTC 0 0 0 0 0"]
    assert result.entry("B")["outputs"] == {}


def test_another_workspace_is_out_of_reach(space, make_space):
    theirs = make_space("datasets: [{code: pay, columns: {v: text}}]")
    assert "permission denied" in space.define(sql(f"reset role; select * from {theirs.code}.pay")).fail()["error"]


def test_outputs_that_sql_has_tampered_with_fail_before_the_commit(space):
    tampering = {"sql": "select set_config('tierflow.outputs', '[1]', true)"}
    space.define(on("log", {"insert": "select 'x' as v"}, tampering)).fail()
    assert space.rows("select * from log") == []


def test_sql_that_ends_its_own_connection_fails_in_the_end(space):
    ending = "pg_terminate_backend(pg_backend_pid())"
    assert "was lost" in space.define(sql(f"select {ending}, pg_sleep(1)")).fail()["error"]
    assert "was lost" in space.define(note("x", loop="l"), loops=[{"code": "l", "while": ending}]).fail()["error"]
