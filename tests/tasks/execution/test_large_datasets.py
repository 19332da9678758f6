from tests.tasks.activities import on

FILLING = {"insert": "select repeat('x', 1000) || g as v from generate_series(1, 40000) g"}


def file_of(space):
    return space.column("select pg_relation_filenode('log')")


def test_a_large_dataset_is_emptied_by_truncating_and_a_failure_takes_that_back(installation, space, tmp_path):
    space.define(on("log", FILLING)).run()
    before = file_of(space)
    space.define(on("log", {"sql": "select 1 / 0"}, empty=True)).fail()
    assert (space.column("select count(*) from log"), file_of(space)) == ([40000], before)
    space.define(on("log", FILLING, empty=True)).run()
    assert space.column("select count(*) from log") == [40000]
    (tmp_path / "one.csv").write_text("v\na\n")
    assert "in place of 40,000" in installation.cli("load", space.code, "log", tmp_path / "one.csv").stdout
    assert file_of(space) != before


def test_a_small_dataset_that_a_loop_refills_is_vacuumed_meanwhile(space):
    refill = on("other", {"insert": "select generate_series(1, 100) as n"}, empty=True, loop="again")
    space.define(refill, loops=[{"code": "again", "count": 45}]).run()
    assert space.column("select vacuum_count > 0 from pg_stat_user_tables where relid = 'other'::regclass") == [True]
    assert space.column("select count(*) from other") == [100]
