"""History, stores, engines, partitions, locks, reuse and triggers, where they meet."""

import pytest
from django.utils import timezone

from tasks.production.copying import copy_to_development
from tasks.production.publishing import publish
from tasks.production.triggers.status import trigger_statuses
from tests.tasks.activities import on
from tests.tasks.api.calling import Caller
from tests.tasks.exports.reports import states
from tests.workspaces.history.ledger import COLUMNS, Ledger
from workspaces.datasets.browsing import Selection
from workspaces.datasets.definitions import spec_of
from workspaces.datasets.row_locks import lock_rows
from workspaces.datasets.withdrawing import withdraw
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.sources.loaded_files import forget_files, loaded_files


@pytest.fixture
def ledger(installation):
    return Ledger()


def file_with(number):
    return {f"{number}.csv": f"id,amount\n{number},1\n"}


def new_files(landing, target="gl", **properties):
    return {"target": target, "loadings": [{"connection": landing.name, "path": "*", "new_only": True}], **properties}


@pytest.mark.parametrize("typology", [None, "b"])
def test_the_record_of_loaded_files_follows_every_undo(ledger, make_landing, typology):
    def ids_after_run():
        ledger.define(new_files(landing, **part)).run()
        return ledger.column("select id from gl order by 1")

    landing, part = make_landing(ledger.workspace).put(file_with(1)), {"typology": typology} if typology else {}
    storage = {"history": 40, "indexes": [["amount"]], "partition_by": "id"}
    ledger.change("gl", columns=COLUMNS, typologies=["b", "a"] if typology else [], **storage)
    assert ids_after_run() == [1]
    landing.put(file_with(2))
    assert ids_after_run() == [1, 2]
    assert "The next run will load 2.csv again" in ledger.undo("gl")
    assert "1 file as loaded again" in ledger.undo("gl")
    assert ids_after_run() == [1, 2]
    ledger.undo("gl")
    assert ids_after_run() == [1, 2]

    before = ledger.changes("gl")[0].id
    ledger.write("gl", "delete from gl where id = 2" + " and typology = 'b'" * bool(typology), **part)
    forget_files(User.system(), ledger.dataset("gl"), ["2.csv"])
    ledger.load("gl", "9,1", append=True, **part)
    assert "file" not in ledger.undo("gl")
    ledger.undo("gl", before)
    assert ids_after_run() == [1, 2]

    definition = spec_of(ledger.dataset("gl")).document()
    ledger.define({"operations": [{"sql": "select 1"}]}).delete("gl")
    ledger.undo("gl")
    assert spec_of(ledger.dataset("gl")).document() == definition
    ledger.load("gl", "9,1", append=True, **part)
    ledger.undo("gl")
    assert ids_after_run() == [1, 2]

    lock_rows(User.system(), ledger.workspace, "prod", "closed", {"id": ["3"]}, "Reported")
    landing.put(file_with(3))
    assert "closed by the lock closed" in ledger.fail()["error"]
    assert sorted(file.path for file in loaded_files(ledger.dataset("gl"))) == ["1.csv", "2.csv"]


def test_a_copy_of_productions_rows_brings_their_record(make_space, make_landing):
    space = make_space({"mode": "dev_prod", "datasets": [{"code": "gl", "columns": COLUMNS}]})
    landing = make_landing(space.workspace).put(file_with(1))
    publish(User.system(), space.define(new_files(landing)).dtp())
    space.run(environment="prod")
    (landing.put(file_with(2)).folder / "1.csv").unlink()
    space.run()
    landing.put(file_with(1))
    copy_to_development(User.system(), space.workspace, ["gl"])
    space.run()
    assert space.column("select id from gl order by 1") == [1, 2]


def test_file_datasets_have_no_earlier_rows_even_once_deleted_and_views_no_undo(ledger, make_landing):
    landing = make_landing(ledger.workspace).put(file_with(1))
    ledger.change("lake", columns=COLUMNS, files={"connection": landing.name, "path": "*"})
    ledger.change("seen", view=f"select * from {ledger.new()}")
    moment, created = timezone.now(), ledger.changes("lake")[0].id
    for action in (lambda: ledger.state("lake", moment), lambda: ledger.undo("lake"), lambda: ledger.undo("seen")):
        with pytest.raises(Refusal, match=r"lake is a file dataset|seen is a view"):
            action()
    ledger.delete("lake")
    with pytest.raises(Refusal, match="is a file dataset"):
        ledger.state("lake", moment)
    ledger.undo("lake")
    copy = ledger.new()
    ledger.define({"target": copy, "loadings": [{"dataset": "lake"}]}).run()
    assert ledger.column(f"select id from {copy}") == [1]

    ledger.define({"operations": [{"sql": "select 1"}]}).delete("lake")
    ledger.change("lake", columns=COLUMNS)
    with pytest.raises(Refusal, match="was a file dataset"):
        ledger.undo("lake", created)


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_no_stale_copy_or_result_of_a_partitioned_dataset_is_used(ledger, engine):
    def totals(reused=False):
        assert bool(ledger.run("sum", force=False).entry("A")["reused"]) == reused
        return ledger.column("select amount from total order by id")

    ledger.change("gl", columns=COLUMNS, history=5, partition_by="id")
    ledger.change("total", columns=COLUMNS, history=5, partition_by="id")
    query = "select 1 as id, sum(amount) as amount from gl union all select 2, sum(amount) from $WS_reporting.gl"
    ledger.define(on("total", {"insert": query}, empty=True, engine=engine), dtp="sum")
    ledger.load("gl", "1,1 2,2")
    ledger.write("gl", "update gl set id = 3 where id = 2", update_reporting=True)
    assert totals() == totals(reused=True) == [3, 3]
    ledger.write("gl", "update gl set amount = 4 where id = 3")
    assert totals() == [5, 3]
    ledger.undo("gl")
    assert totals() == [3, 3]
    withdraw(User.system(), ledger.dataset("gl"), Selection())
    assert totals() == [3, None]
    ledger.undo("total")
    assert ledger.column("select amount from total") == [3, 3]
    assert totals() == [3, None]
    ledger.undo("gl")
    assert totals() == [3, 3]
    ledger.write("gl", "truncate gl")
    assert totals() == [None, 3]
    lock_rows(User.system(), ledger.workspace, "prod", "closed", {"id": ["2"]}, "Reported", ["total"])
    ledger.undo("gl")
    assert totals() == [3, 3]
    withdraw(User.system(), ledger.dataset("gl"), Selection())
    assert "closed by the lock closed" in ledger.fail("sum", force=False)["error"]


def test_duckdb_reads_and_writes_a_debug_runs_slices(ledger):
    ledger.change("gl", columns=COLUMNS | {"remark": "text"}, partition_by="id")
    ledger.change("total", columns=COLUMNS)
    rows = "select i % 4, 1, repeat('x', 100) from generate_series(1, 20000) i"
    ledger.write("gl", f"insert into gl {rows}")
    count = {"insert": "select count(*) as id, sum(amount) as amount from gl"}
    ledger.define(
        on("gl", {"insert": "select 1 as id, count(*) as amount from gl"}, slice="id = 1", empty=True, engine="duckdb"),
        on("total", count, code="B", level=2, engine="duckdb"),
    )
    debug = ledger.run(trigger="debug")["id"]
    assert ledger.column('select count(*) from "gl$ slices"', debug_run=debug) == [1]
    ledger.run()
    assert ledger.rows("table total", debug_run=debug) == ledger.rows("table total") == [(15001, 30000)]


def test_a_reused_activity_keeps_no_delivery_back(ledger, make_landing):
    landing, code = make_landing(ledger.workspace), ledger.new()
    export = {"export": {"file": "out.csv", "query": f"table {code}", "connection": landing.name}}
    ledger.define(on(code, {"insert": "select 1 as id"}, empty=True), {"code": "B", "level": 2, "operations": [export]})
    first = ledger.run(force=False)
    (landing.folder / "out.csv").unlink()
    second = ledger.run(force=False)
    assert (second.entry("A")["reused"], states(second)) == (first["id"], ["delivered"])
    assert (landing.folder / "out.csv").exists()


def test_a_watched_typology_is_not_removed_in_silence(make_space):
    def plan(*typologies, **more):
        return {"datasets": [{"code": "plan", "columns": COLUMNS, "typologies": list(typologies), **more}]}

    idle, guest = {"operations": [{"sql": "select 1"}]}, make_space("")
    host = make_space(plan("actual", "budget", shared_with=[guest.code]))
    host.define(idle, triggers=[{"dataset": "plan", "typology": "budget"}])
    guest.define(idle, triggers=[{"dataset": f"{host.code}.plan", "typology": "budget"}])
    with pytest.raises(Refusal, match="main starts when the typology budget of plan changes"):
        host.update(plan("actual"))
    assert not trigger_statuses(guest.dtp())[0].problem
    host.update(plan("actual") | {"dtps": [{"code": "main", "triggers": [], "activities": [{"code": "A"} | idle]}]})
    assert "has no typology budget" in trigger_statuses(guest.dtp())[0].problem


def test_a_change_of_the_calendar_ends_a_reuse(ledger):
    code, day = ledger.new(), {"day": {"value": "$[add_working_days(yyyyMMdd,-1)]"}}
    ledger.define(on(code, {"insert": "select ${day} as id"}, empty=True, parameters=day)).run(date="2026-03-10")
    [before] = ledger.column(f"select id from {code}")
    assert ledger.run(date="2026-03-10", force=False).entry("A")["reused"]
    ledger.update({"calendar": {"closed": [f"2026-03-{before % 100:02}"]}})
    ledger.workspace.refresh_from_db()
    ledger.run(date="2026-03-10", force=False)
    assert ledger.column(f"select id from {code}") < [before]


def test_the_api_takes_every_list_of_a_definition(ledger, make_landing):
    api, store = Caller(User.system()), make_landing(ledger.workspace).name
    stored = {"key": ["id"], "typologies": ["a"], "indexes": [["amount"]], "partition_by": "id"}
    columns = COLUMNS | {"entity": {"type": "text", "values": ["DE"]}}
    files = {"connection": store, "path": "*", "options": {"ignore_column": ["note"]}}
    for definition in (
        {"code": "lake", "columns": COLUMNS, "files": files},
        {"code": "gl", "columns": columns} | stored,
    ):
        created = api.post(f"workspaces/{ledger.code}/datasets", {"definition": definition})
        assert created["definition"] == definition
    changed = {"code": "gl", "indexes": [["entity", "id"]], "key": ["id", "entity"], "partition_by": "entity"}
    path, revision = f"datasets/{created['id']}", {"revision": created["revision"]}
    wrong = {"definition": changed | {"indexes": [["entiti"]]}}
    assert "entiti, which is not a column" in str(api.refused(422, "PUT", path, wrong | revision))
    assert api.put(path, {"definition": changed} | revision)["definition"] == definition | changed
