from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from tasks.web.workbench.engine_preview import preview_outside
from tests.installation import wait_for
from tests.landing import connect
from tests.tasks.activities import on
from workspaces.warehouse.names import Site

COLUMNS = {"shop": "text", "amount": "numeric", "at": "timestamp", "zoned": "timestamptz"}
NOON = datetime(2026, 3, 1, 12)  # noqa: DTZ001


@pytest.fixture
def lake(make_space, tmp_path):
    space = make_space({"timezone": "Asia/Tokyo"})
    store = connect(space.workspace, f"file://{tmp_path}?quiet_seconds=0").name
    sales = {"code": "sales", "columns": dict(COLUMNS), "files": {"connection": store, "path": "sales/*"}}
    space.update({"datasets": [sales, *({"code": code, "columns": dict(COLUMNS)} for code in ("read", "loaded"))]})
    (tmp_path / "sales").mkdir()
    return space.define(
        on("read", {"insert": "from sales"}, engine="duckdb", empty=True),
        on("loaded", loadings=[{"dataset": "sales"}], empty=True, code="B"),
    )


def write(path, amount, unit="us", **more):
    count = int(NOON.replace(tzinfo=UTC).timestamp()) * 10**6
    count = count * 1000 + 999 if unit == "ns" else count
    times = {"at": pa.array([count], pa.timestamp(unit)), "zoned": pa.array([count], pa.timestamp(unit, "CET"))}
    parquet.write_table(
        pa.table({"amount": [amount], "Shop": pa.array(["007"]).dictionary_encode(), **times, **more}), path
    )


def is_read_in_place(space):
    """Run the DTP, and check that DuckDB has read what Tierflow's own readers do."""
    log = space.run().entry("A")["log"]
    read, loaded = (space.rows(f"select * from {code} order by amount") for code in ("read", "loaded"))
    assert read == loaded != []
    return "columnar copy" not in log


def test_parquet_is_read_in_place_where_that_gives_the_same_values(lake, tmp_path):
    folder = tmp_path / "sales"
    write(folder / "1.parquet", Decimal("1.5"))
    write(folder / "2.parquet", Decimal("0.123456789"), "ns", other=[1])
    write(folder / "it's.parquet", 2**62)
    assert is_read_in_place(lake)
    site = Site.of(lake.workspace, "prod")
    assert preview_outside(site, [], "duckdb", "select min(amount) from sales").rows == [("0.123456789",)]

    folder.rename(tmp_path / "old")
    folder.mkdir()
    write(folder / "1.parquet", 7)
    assert is_read_in_place(lake)
    write(folder / "[1].parquet", 8)
    assert not is_read_in_place(lake)
    (folder / "[1].parquet").unlink()
    write(folder / "2.parquet", 0.1)
    (folder / "3.csv").write_text("zoned;at;amount;shop\n2026-03-01 09:00;2026-03-01;1e-3;x\n")
    assert not is_read_in_place(lake)
    assert lake.column("select count(*) from read") == [3]


def test_a_query_reads_no_other_file_of_the_store(lake, tmp_path):
    write(tmp_path / "sales" / "1.parquet", 1)
    lake.run()
    (tmp_path / "sales" / "inner").mkdir()
    write(tmp_path / "sales" / "inner" / "1.parquet", 1)
    for query in (f"from '{tmp_path}/sales/1.parquet'", f"select shop from sales, '{tmp_path}/sales/inner/1.parquet'"):
        assert "reads only datasets" in lake.define(on("read", {"insert": query}, engine="duckdb")).fail()["error"]


def test_a_file_that_changes_during_the_query_fails_it(lake, tmp_path):
    write(path := tmp_path / "sales" / "1.parquet", 1)
    slow = on("read", {"insert": "select concat(shop, sleep_ms(700)) as shop from sales"}, engine="duckdb")
    run = lake.define(slow).launch()
    wait_for(run.file_lists.exists)
    write(path, 2)
    assert "1.parquet" in lake.wait(run)["error"]
    assert lake.rows("table read") == []


def test_a_filter_on_parquet_keeps_nan(make_space):
    """What an activity has written reaches DuckDB as Parquet."""
    space = make_space({"datasets": [{"code": "t", "columns": {"x": "double"}}]})
    writing = {"insert": "select unnest([1, 'nan'::double]) as x"}
    space.define(on("t", writing, {"insert": "from t where x > 5"}, engine="duckdb")).run()
    assert space.column("select x::text from t order by t.x") == ["1", "NaN", "NaN"]
