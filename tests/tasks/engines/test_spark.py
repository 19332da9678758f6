"""Spark on a real cluster. The tests share it, and the last one kills it."""

import re
from datetime import date, timedelta
from decimal import Decimal
from importlib.util import find_spec

import pyarrow as pa
import pytest
from django.urls import reverse
from pyarrow import parquet

from config.ports import LOOPBACK
from tasks.runs.cancelling import cancel
from tests.cast import Cast, unique
from tests.installation import wait_for
from tests.landing import connect
from tests.prerequisites import lacking
from tests.spaces import Space
from tests.tasks.activities import on
from tests.tasks.api.calling import Caller
from tests.tasks.engines import every_engine
from tests.tasks.engines.every_engine import replace_rows
from tests.tasks.engines.test_files import parquet_of
from tests.tasks.web.workbench.browsing import DATASETS, Bench, cells
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import delete_dataset
from workspaces.errors import Refusal
from workspaces.models import Connection, User
from workspaces.sources.connections import try_connection
from workspaces.sources.connectors.spark import tidy_exchanges

pytestmark = pytest.mark.servers

BODY = """
datasets:
  - {code: src, columns: {id: integer, amount: numeric}}
  - {code: out, columns: {id: bigint, v: text, amount: numeric}}
"""
ENDLESS = "select max(xxhash64(id)) as id from range(0, 9000000000000, 1, 2)"


@pytest.fixture(scope="module")
def cluster():
    if not find_spec("pyspark"):
        lacking("These tests need the extra `spark`. Run them with `make test-servers`.")
    from tests.servers.spark import spark_cluster

    with spark_cluster() as started:
        yield started


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    return tmp_path_factory.mktemp("exchange [1] 100%")


@pytest.fixture(scope="module")
def connection(installation, cluster, exchange):
    store, name = unique("exchange"), unique("spark")
    assert installation.cli("connect", store, exchange.as_uri()).returncode == 0
    url = f"sc://{LOOPBACK}:{cluster.relay.port}/;store={store}"
    done = installation.cli("connect", name, url, input=cluster.token)
    assert f"answers, and can read the store {store}" in done.stdout, done.stderr
    return Connection.objects.get(name=name)


@pytest.fixture
def engine(connection):
    return connection.name


@pytest.fixture
def make_space(connection):
    def make(body):
        space = Space(body)
        connection.workspaces.add(space.workspace)
        return space

    return make


@pytest.fixture
def space(make_space, engine):
    made = make_space(BODY)
    made.insert = lambda query, **more: made.define(on("out", {"insert": query}, engine=engine, empty=True, **more))
    replace_rows(made, "src", [(1, "1.5"), (2, "12345678901234567890.25")])
    return made


def sent(exchange, space):
    return {file.name: file.stat().st_mtime_ns for file in exchange.glob(f"*/versions/{space.code}.*")}


test_every_type_and_any_text_cross_exactly = every_engine.test_every_type_and_any_text_cross_exactly
test_a_column_that_does_not_fit = every_engine.test_a_column_that_does_not_fit_fails_only_the_queries_that_use_it


def test_a_version_is_sent_once_and_deleted_when_it_is_outdated(space, exchange):
    space.insert("select count(*) as id, sum(amount) as amount from SRC").run()
    assert space.rows("select id, amount from out") == [(2, Decimal("12345678901234567891.75"))]
    first = sent(exchange, space)
    assert space.run(force=False).entry("A")["reused"] is None
    assert len(first) == 1
    assert sent(exchange, space) == first
    replace_rows(space, "src", [(1, "0.001")])
    space.run()
    assert space.rows("select id, amount from out") == [(1, Decimal("0.001"))]
    assert len(sent(exchange, space).keys() - first.keys()) == len(sent(exchange, space)) == 1
    replace_rows(space, "src", [])
    tidy_exchanges()
    assert not sent(exchange, space)
    assert not list(exchange.glob("*/once/*"))


def test_a_query_joins_shared_datasets_debug_copies_and_the_clusters_tables(space, connection, engine):
    from workspaces.sources.connectors.registry import connector_of
    from workspaces.spark.client import SparkSession

    with SparkSession(connector_of(connection).cluster, "test") as spark:
        for command in ("create database lake", "create table lake.src using parquet as select 1 as id, 'own' as v"):
            spark.command(sql_command={"sql": command})
    other = Space({"datasets": [{"code": "src", "columns": {"id": "integer"}, "shared_with": [space.code]}]})
    replace_rows(other, "src", [(1,), (7,)])
    query = f"""
        select {other.code}.src.id, l.v, mine.amount from {other.code}.src
        join lake.src l using (id) join `$WS`.`src` mine on mine.id = src.id
    """
    writer = on("src", {"insert": "select 1 as id, 9 as amount"}, empty=True, code="B", level=1)
    space.define(writer, on("out", {"insert": query}, engine=engine, level=2))
    debugged = space.run(trigger="debug")
    assert space.rows("select id, v, amount from out", debug_run=debugged["id"]) == [(1, "own", 9)]
    assert space.rows("select * from out") == []

    cast = Cast(space.workspace)
    url, editor = reverse("editor_engine_names", args=[space.code]), cast.client("editor")
    names = editor.get(url, {"engine": engine}).json()
    assert ("LATERAL" in names["keywords"], "xxhash64" in names["functions"], names["tables"]) == (
        True,
        True,
        ["lake.src"],
    )
    assert editor.get(url, {"engine": engine, "table": "lake.src"}).json() == {"columns": ["id", "v"]}


def test_a_plan_is_shown_and_measured(space):
    run = space.insert(
        "select count(*) as id from src join range(5) r on r.id = src.id where src.id > 1; -- it's"
    ).run()
    cast, step = Cast(space.workspace), run.run.steps.get(code="A").pk
    api, plans = Caller(cast.operator), f"attempts/{step}/query-plans"
    [planned], measured = api.get(plans)["statements"], api.post(f"{plans}/measure")
    for plan in (planned, measured):
        depths = {line["action"]: line["depth"] for line in plan["lines"]}
        assert 0 == plan["lines"][0]["depth"] < depths["Joins through a hash table"] < depths["Reads a table or files"]
    assert "GreaterThan(id,1)" in str(planned) and "tierflow-exchange" not in str(planned)
    assert [line["rows"] for line in measured["lines"] if "Join" in line["kind"]] == [1]
    page = reverse("run_query_plans", args=[step])
    assert "Joins through a hash table" in cast.client("operator").get(page).text
    assert "only to those who may start runs" in cast.client("viewer").get(page).text


def test_parquet_files_are_read_where_they_lie_and_others_are_sent(space, make_landing, exchange):
    landing = make_landing(space.workspace).put(
        {
            "id=9/a [1] 5%.parquet": parquet_of(ID=pa.array([1], pa.uint8()), amount=[Decimal("0.125")], more=[0]),
            "id=9/b.parquet": parquet_of(amount=[10**18], id=[2]),
            "id=9/c.parquet": parquet_of(amount=[None], id=[3]),
            "hidden/_d.parquet": parquet_of(amount=[1], id=[4]),
            "e.csv": "id;amount\n5;2.50\n",
        }
    )
    paths, columns = {"lying": "id=9/*", "hidden": "hidden/*", "texts": "*.csv"}, {"id": "integer", "amount": "numeric"}
    files = {code: {"connection": landing.name, "path": path} for code, path in paths.items()}
    space.update({"datasets": [{"code": code, "columns": dict(columns), "files": files[code]} for code in paths]})
    space.insert(" union all ".join(f"select * from {code}" for code in paths)).run()
    amounts = [Decimal("0.125"), 10**18, None, 1, Decimal("2.5")]
    assert space.rows("select id, amount from out order by 1") == list(enumerate(amounts, 1))
    copies = f"*/files/{space.code}.*/*"
    assert sorted(each.parent.suffix for each in exchange.glob(copies)) == [".hidden", ".texts"]

    landing.put({"f.csv": "id;amount\n6;0.0625\n", "id=9/g.csv": "id;amount\n7;1\n"})
    log = space.run().entry("A")["log"]
    assert sorted(re.findall(r"copy of (.*) in", log)) == ["1 file of lying", "1 file of texts"]
    assert space.column("select amount from out order by id") == [*amounts, Decimal("0.0625"), 1]
    space.define(on("out", {"insert": "select 1 as id"}))
    with changing(space.workspace, "prod", ["texts"]) as change:
        delete_dataset(change, User.system(), space.workspace.datasets.get(code="texts"), True)
    tidy_exchanges()
    assert sorted(each.parent.suffix for each in exchange.glob(copies)) == [".hidden", ".lying"]


def test_the_cluster_writes_an_export_that_feeds_a_file_dataset(space, make_landing, engine, exchange):
    landing, columns = make_landing(space.workspace), {"id": "bigint", "amount": "numeric", "at": "timestamptz"}
    files = {"connection": landing.name, "path": "out/*.parquet"}
    space.update({"datasets": [{"code": "lake", "columns": columns, "files": files}]})
    query = (
        "select r.id, amount, timestamp'2026-01-02' as at from range(50000) r join src on src.id = 1 order by 1 desc"
    )
    export = {"export": {"file": "out/all.parquet", "query": query, "connection": landing.name}}
    assert space.define({"engine": engine, "operations": [export]}).run().run.files.get().rows == 50_000
    written = parquet.ParquetFile(landing.folder / "out/all.parquet")
    assert b"org.apache.spark.version" in written.metadata.metadata
    assert written.read()["id"].to_pylist() == list(reversed(range(50_000)))
    space.insert("select count(at) as id, sum(amount) as amount from lake").run()
    assert space.rows("select id, amount from out") == [(50_000, 75_000)]
    assert [name.split(".")[1] for name in sent(exchange, space)] == ["src"]
    assert not list(exchange.glob("*/once/*"))


def test_values_stay_data_and_sparks_own_types_arrive(make_space, engine):
    columns = {"v": "text", "j": "jsonb", "n": "numeric", "w": "text", "day": "date", "span": "text", "none": "date"}
    space = make_space({"datasets": [{"code": "out", "columns": columns}]})
    query = r"""
        select 'it\'s -- ${v}' || "${v}" as v, -- it's
          named_struct('a', array(1.10, null), 't', timestamp_ntz'2026-01-02 03:04:05.000006') as j,
          cast(0.0000000001 as decimal(38, 10)) * cast(${n} as decimal(38, 10)) as n,
          concat_ws('|', ${items}) as ${name}, date'1582-10-10' as day,
          make_dt_interval(-1, -2, 0, -0.5) as span, null as none;
    """
    value = "\\' or \"${system:user.home}\" \\u0041 ''"
    parameters = {"n": {"value": "-0.5"}, "name": {"value": "w", "insert_as": "name"}}
    parameters["items"] = {"value": "a\\, it's", "insert_as": "list"}
    space.define(on("out", {"insert": query}, engine=engine, parameters=parameters), parameters={"v": {}})
    space.run(parameters={"v": value})
    assert space.rows("select v, j::text, n, w, day, span::interval, none from out") == [
        (
            f"it's -- {value}{value}",
            '{"a": [1.10, null], "t": "2026-01-02T03:04:05.000006"}',
            Decimal("-0.00000000005"),
            "a\\|it's",
            date(1582, 10, 10),
            -timedelta(days=1, hours=2, seconds=0.5),
            None,
        )
    ]


def test_extreme_values_are_found_by_a_filter_and_decimals_keep_their_places(make_space, engine):
    columns = {"x": "double", "day": "date", "at": "timestamp", "n": "numeric(38,2)"}
    space = make_space({"datasets": [{"code": "t", "columns": columns}, {"code": "out", "columns": {"v": "text"}}]})
    space.update({"datasets": [{"code": "copied", "columns": dict(columns)}]})
    rows = [("NaN", "infinity", "-infinity", "1"), ("1", "0044-03-15 BC", "12000-01-01 00:00:00.000001", "2")]
    replace_rows(space, "t", rows)
    places = "select string(n) as v from (select max(n) as n from t union all select 0.0000000001)"
    check = {"check": {"query": "select * from copied where x = 1 and n <> 2"}}
    copying = on("copied", {"insert": "select * from t where x > 5 or x = 1"}, check, engine=engine)
    found = {"insert": "select 'large' as v from t where x > 5"}
    space.define(copying, on("out", found, {"insert": places}, engine=engine, code="B")).run()
    shown = "select x::text, day::text, at::text, n from {} order by n"
    assert space.rows(shown.format("copied")) == space.rows(shown.format("t"))
    assert set(space.column("select v from out")) == {"large", "2.0000000000", "0.0000000001"}


def test_errors_have_a_place_and_change_nothing(space, exchange):
    space.insert("select 5 as id").run()
    for query, *expected in [
        ("select id\nfrom $WS.src where '😀${v}' = nope", "`nope` cannot be resolved", "line 2, column {after}"),
        ("select id\n frm src s", "Syntax error", "line 2, column 6"),
        ("select id\n from scr", "no dataset scr, and the cluster has no such table", "line 2, column 7", "src?"),
        ("select id,\n  amount / (id - 2) as amount from src", "division by zero", "line 2, column 3"),
        ("drop table lake.src", "Syntax error"),
        (f"select * from parquet.`{exchange}`", "There is no dataset parquet"),
        ("select cast(x'ff' as string) as v", "cannot store a value of the column v"),
    ]:
        error = space.insert(query, parameters={"v": {"value": "it's"}}).fail()["error"]
        after = len(f"from {space.code}.src where '😀${{v}}' = n")
        assert [text for text in expected if text.format(after=after) not in error] == [], error
    assert space.column("select id from out") == [5]


def test_a_preview_runs_on_the_cluster(make_space, engine):
    space = make_space({"datasets": DATASETS})
    form = Bench(space, {"target": "orders", "engine": engine, "operations": [{"insert": "select 1 as id"}]}).open()
    query = r"select id, 'it\'s' as region, id / 2 as amount from range(1, 9000000000000, 1, 1)"
    found = cells(form.preview("operations.0", {"operations.0.insert": query}))
    assert (len(found), found[0]) == (20, ["1", "it's", "0.5"])
    found = form.preview("operations.0", {"operations.0.insert": "select id,\n nope from orders"})
    assert "Line 2, column 2: A column" in found


def test_the_test_of_a_connection_finds_a_wrong_token_or_store(space, connection, cluster):
    url = f"sc://{LOOPBACK}:{cluster.port}?store={connection.options['store']}"
    for wrong, expected in [
        (connect(space.workspace, url, "wrong"), "does not accept the connection's token"),
        (
            connect(space.workspace, f"{url}&store_url={cluster.folder.as_uri()}", cluster.token),
            "cannot read the store",
        ),
    ]:
        with pytest.raises(Refusal, match=expected):
            try_connection(User.system(), wrong)


def test_cancel_and_a_timeout_stop_the_work_on_both_workers(space, cluster):
    run = space.insert(ENDLESS).launch()
    wait_for(lambda: cluster.busy_executors() == 2, seconds=120)
    cancel(User.system(), run)
    assert space.wait(run)["state"] == "cancelled"
    wait_for(lambda: not cluster.busy_executors())
    assert "timeout of 2 s" in space.insert(ENDLESS, timeout=2).fail()["error"]
    wait_for(lambda: not cluster.status("jobs?status=running"))


def test_a_silent_or_broken_connection_fails_the_activity(space, cluster, connection):
    patient = connection.options
    space.insert("select 5 as id").run()
    space.insert("select id, repeat('x', 100) as v from range(100000)")
    with cluster.relay.failing("drop", after=2_000_000):
        assert "cannot be reached" in space.fail()["error"]
    Connection.objects.filter(pk=connection.pk).update(options=patient | {"timeout": "1"})
    try:
        with cluster.relay.failing("hang"):
            assert "did not answer for 1 s" in space.fail()["error"]
    finally:
        Connection.objects.filter(pk=connection.pk).update(options=patient)
    assert space.column("select id from out") == [5]


def test_the_rows_are_right_after_an_executor_is_killed(space, cluster):
    wait_for(lambda: not cluster.status("jobs?status=running"), seconds=120)
    slow = "select id, java_method('java.lang.Thread', 'sleep', 150L) as v from range(0, 60, 1, 2)"
    run = space.insert(f"select id % 3 as id, sum(id) as amount, max(v) as v from ({slow}) group by 1").launch()
    wait_for(lambda: cluster.busy_executors() == 2, seconds=120)
    cluster.executors()[0].kill()
    assert space.wait(run)["state"] == "succeeded"
    assert space.rows("select id, amount from out order by 1") == [(n, sum(range(n, 60, 3))) for n in range(3)]
    assert wait_for(lambda: any(job["numFailedTasks"] for job in cluster.status("jobs?status=succeeded")))


def test_a_killed_server_fails_the_activity_and_changes_nothing(space, cluster):
    replace_rows(space, "out", [(5, None, None)])
    run = space.insert(ENDLESS).launch()
    wait_for(cluster.busy_executors, seconds=120)
    cluster.server.kill()
    assert "cannot be reached" in space.wait(run)["error"]
    assert space.column("select id from out") == [5]
