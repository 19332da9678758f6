"""What holds for Spark without a cluster."""

from contextlib import closing
from importlib.util import find_spec

import pytest

from config.ports import LOOPBACK, unused_port
from tests.landing import connect
from tests.tasks.activities import on
from tests.tasks.web.workbench.browsing import DATASETS, Bench
from workspaces.errors import Forbidden, Refusal
from workspaces.sources.connections import usable_connector
from workspaces.sources.connectors.registry import connector_of
from workspaces.sources.connectors.urls import parse_url


def test_a_url_may_be_written_as_for_sparks_own_clients():
    expected = ("sc", {"host": "spark", "port": "443", "use_ssl": "true", "store": "lake"}, "a+b")
    assert parse_url("sc://spark:443/;use_ssl=true;token=a+b?store=lake") == expected


def test_only_chosen_workspaces_use_a_cluster_and_none_reads_its_exchange(make_space, make_landing):
    space, other = make_space({"datasets": DATASETS}), make_space({"datasets": DATASETS})
    landing, url = make_landing(space.workspace), f"sc://{LOOPBACK}:{unused_port()}"
    for address, name, expected in [
        (url, None, "setting store is missing"),
        (f"{url}?store=nowhere", None, "no folder or S3 connection nowhere"),
        (f"{url}?store={landing.name}", "duckdb", "built-in engine"),
    ]:
        with pytest.raises(Refusal, match=expected):
            connect(space.workspace, address, name=name)
    spark = connect(space.workspace, f"{url}?store={landing.name}")
    activity = on("orders", {"insert": 'select avg(id) as id,\n "region" from orders'}, engine=spark.name)
    with pytest.raises(Refusal, match=f"no engine {spark.name}"):
        other.define(activity)
    with pytest.raises(Refusal, match=f"no engine {landing.name}"):
        space.define(activity | {"engine": landing.name})

    hints = Bench(space, activity).open().check()
    assert "In Spark, avg" in hints
    assert 'data-line="2" data-column="2"' in hints
    assert ("cannot be reached" if find_spec("pyspark") else "pip install 'tierflow[spark]'") in space.fail()["error"]

    with connector_of(spark).open_exchange().sample() as address, landing.open() as store:
        assert len(list(landing.folder.glob("*/once/*.txt"))) == 1
        assert store.matching("**/*.txt") == []
        with pytest.raises(Refusal, match="reserved for exchanging"):
            store.find(address.removeprefix(f"file://{landing.folder}/"))
    spark.workspaces.clear()
    with pytest.raises(Forbidden, match="no permission to use a connection"):
        usable_connector(space.workspace, spark.name, type(connector_of(spark)))


@pytest.mark.servers
def test_an_exchange_on_s3_lends_files_and_deletes_outdated_ones(make_space, make_landing, tmp_path):
    space = make_space({"datasets": DATASETS})
    landing = make_landing(space.workspace, "s3")
    spark = connect(space.workspace, f"sc://{LOOPBACK}:{unused_port()}?store={landing.name}")
    (file := tmp_path / "file").write_bytes(b"rows")
    with closing(connector_of(spark).open_exchange()) as exchange:
        assert exchange.url == f"s3a://lake/{landing.connection.options['folder'].strip('/')}/tierflow-exchange"
        exchange.store.write(outdated := exchange.path_of(space.code, "orders", "0"), file)
        assert exchange.store.read_with(outdated, lambda opened: opened.read()) == b"rows"
        with exchange.outbox() as folder:
            exchange.store.write(f"{folder}/part.parquet", file)
            exchange.tidy()
            assert [each.path for each in exchange.store.matching("**/*.parquet")] == [f"{folder}/part.parquet"]
        assert exchange.store.matching("**/*") == []
