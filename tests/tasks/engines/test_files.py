import io
import re
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from django.urls import reverse
from pyarrow import parquet

from tasks.web.workbench.engine_preview import preview_outside
from tests.cast import Cast
from tests.installation import wait_for
from tests.landing import REMOTE, connect
from tests.tasks.activities import on
from tests.tasks.api.calling import Caller
from workspaces.columnar.copies import Copies
from workspaces.errors import Refusal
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


def copied_files(space):
    """Run the DTP, check that DuckDB has read what Tierflow's own readers do, and return how many files it copied."""
    log = space.run().entry("A")["log"]
    read, loaded = (space.rows(f"select * from {code} order by amount") for code in ("read", "loaded"))
    assert read == loaded != []
    return sum(map(int, re.findall(r"columnar copy of (\d+) file", log)))


def test_parquet_is_read_in_place_where_that_gives_the_same_values(lake, tmp_path):
    folder = tmp_path / "sales"
    write(folder / "1.parquet", Decimal("1.5"))
    write(folder / "2.parquet", Decimal("0.123456789"), "ns", other=[1])
    write(folder / "it's.parquet", 2**62)
    assert copied_files(lake) == 0
    site = Site.of(lake.workspace, "prod")
    assert preview_outside(site, [], "duckdb", "select min(amount) from sales").rows == [("0.123456789",)]

    folder.rename(tmp_path / "old")
    folder.mkdir()
    write(folder / "1.parquet", 7)
    assert copied_files(lake) == 0
    write(folder / "[1].parquet", 8)
    assert copied_files(lake) == 0
    write(folder / "2.parquet", 0.1)
    (folder / "3.csv").write_text("zoned;at;amount;shop\n2026-03-01 09:00;2026-03-01;1e-3;x\n")
    assert [copied_files(lake), lake.column("select count(*) from read")] == [2, [4]]

    # Integers of 20 digits would not fit beside this value, but those that the files really have do.
    (folder / "3.csv").write_text("zoned;at;amount;shop\n;;0.1234567890123456789012345;x\n")
    assert copied_files(lake) == 3
    assert len(list(Copies(lake.code, "sales", "").folder.glob("[!.]*"))) == 4
    (folder / "4.csv").write_text("zoned;at;amount;shop\n;;123456789012345;x\n")
    with pytest.raises(Refusal, match=r"amount of sales exactly: its values need 15 digits before .* and 25 after"):
        preview_outside(site, [], "duckdb", "select amount from sales")


def parquet_of(**columns):
    parquet.write_table(pa.table(columns), buffer := io.BytesIO(), row_group_size=10_000)
    return buffer.getvalue()


def with_files(make_space, make_landing, scheme):
    space = make_space({"datasets": [{"code": code, "columns": {"amount": "numeric"}} for code in ("read", "loaded")]})
    landing = make_landing(space.workspace, scheme, "timeout=300" * (scheme != "file"))
    files = {"connection": landing.name, "path": "*"}
    space.update({"datasets": [{"code": "sales", "columns": {"amount": "numeric"}, "files": files}]})
    loading = on("loaded", loadings=[{"dataset": "sales"}], empty=True, code="B")
    return space.define(on("read", {"insert": "from sales"}, engine="duckdb", empty=True), loading), landing


@pytest.mark.parametrize("scheme", REMOTE)
def test_a_remote_store_is_read_in_place_without_the_sandbox_reaching_it(make_space, make_landing, scheme):
    space, landing = with_files(make_space, make_landing, scheme)
    many = parquet_of(amount=range(60_000), unused=[f"{number**3}" for number in range(60_000)])
    landing.put({"a [1].parquet": many, "b.parquet": parquet_of(amount=[Decimal("0.25")])})
    assert copied_files(space) == 0
    landing.put({"c.csv": "amount\n1.0625\n", "b.parquet": parquet_of(amount=[Decimal("0.5"), None])})
    assert copied_files(space) == 1
    landing.put({"d.csv": "amount\n2\n"})
    assert [copied_files(space), copied_files(space)] == [1, 0]

    guessing = on("read", {"insert": "from sales union all from read_parquet('s3://served/b')"}, engine="duckdb")
    assert "reads only datasets" in space.define(guessing).fail()["error"]
    space.define(on("read", {"insert": "from sales"}, engine="duckdb", empty=True))
    # DuckDB may still have the earlier bytes in memory.
    landing.put({"e.parquet": many})
    with landing.server.relay.failing("drop", after=200_000):
        assert f"The store {landing.name} could not" in space.fail()["error"]
    space.define(on("read", {"insert": "from sales"}, engine="duckdb", empty=True, timeout=1))
    with landing.server.relay.failing("hang"):
        assert "timeout of 1 s" in space.fail()["error"]
    assert space.column("select count(*) from read") == [60_004]


def test_files_beyond_the_room_for_copies_are_copied_only_while_they_are_read(make_space, make_landing, settings):
    space, landing = with_files(make_space, make_landing, "file")
    landing.put({f"{number}.csv": f"amount\n{number}.{'5' * (number % 2 + 1)}\n" for number in range(10)})
    site, folder = Site.of(space.workspace, "prod"), Copies(space.code, "sales", "").folder
    settings.DUCKDB_THREADS = 1
    for room, kept in ((0, 0), (1, 10)):
        settings.COLUMNAR_MB = room
        query = "select sum(a.amount), count(*) from sales a join sales b using (amount)"
        assert preview_outside(site, [], "duckdb", query).rows == [("50.25", "10")]
        assert len(list(folder.glob("*.parquet"))) == kept


def test_the_grid_and_the_api_sort_and_filter_the_rows_of_files(lake, tmp_path):
    rows = ["a;1.0004;2026-03-01 09:00", "ü\\'s;1.0001;", "b;;2026-03-02", "c;-7;2026-03-03"]
    (tmp_path / "sales" / "1.csv").write_text("\n".join(["shop;amount;zoned;at", *(f"{row};" for row in rows)]))
    cast, pk = Cast(lake.workspace), lake.workspace.datasets.get(code="sales").pk

    def shops(**selection):
        page = cast.client("viewer").get(reverse("dataset_detail", args=[pk]), selection, HTTP_HX_REQUEST="true")
        return [row[0].value for row in page.context["rows"]]

    assert shops(sort="amount", order="desc") == ["a", "ü\\'s", "c", "b"]
    assert shops(column="amount", test="at least", q="1.0002") == ["a"]
    assert shops(q="Ü\\'") == ["ü\\'s"]
    found = Caller(cast.viewer).get(f"datasets/{pk}/rows?test=at most&value=2026-03-02&sort=zoned&limit=1")
    assert (found["rows"], bool(found["next"])) == ([["a", "1.0004", None, "2026-03-01 09:00:00+09"]], True)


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
