"""Datasets with `partition_by` and `indexes`, where they meet the other features."""

import re
from datetime import date

import psycopg
import pytest
import yaml

from tasks.production.publishing import publish
from tasks.workspace_file.exporting import export_workspace
from tests.cast import Cast
from tests.tasks.activities import on
from workspaces.datasets.history.undoing import undo
from workspaces.datasets.row_locks import lock_rows
from workspaces.errors import Refusal
from workspaces.loads import writing
from workspaces.models import User
from workspaces.warehouse import partitions
from workspaces.warehouse.catalog import read_tables
from workspaces.warehouse.connections import connect
from workspaces.warehouse.names import Login, Site
from workspaces.warehouse.versions import latest_versions

COLUMNS = {"day": "date", "entity": "text", "n": "integer"}
BY_PARTITION = "select array_agg(n order by n) from {} group by tableoid order by 1"


def gl(**keys):
    return {"datasets": [{"code": "gl", **keys}]}


@pytest.mark.parametrize("typology", [None, "actual"])
def test_partitions_appear_and_keep_every_rule(make_space, load, owner, typology):
    space = make_space(gl(columns=COLUMNS, history="forever", typologies=["actual", "budget"] if typology else []))
    workspace, part = space.workspace, {"typology": typology} if typology else {}
    place = User.system(), workspace, workspace.editing_environment
    load(space, "day,n\n2026-01-01,1\n2026-01-31,2\n2026-12-31,3\n,4\n", **part)
    versions = latest_versions(owner, [(space.code, "gl")])
    space.update(gl(partition_by="day", indexes=[["entity", "n"]]))
    assert space.column(BY_PARTITION.format("gl")) == [[1, 2], [3], [4]]
    assert latest_versions(owner, [(space.code, "gl")]) == versions

    rows = "select date '2026-03-01' + 31 * i as day, 5 + i as n from generate_series(0, 1) as i"
    sliced = {"slice": "day between '2026-03-01' and '2026-04-30'", "empty": True, "update_reporting": True, **part}
    space.define(on("gl", {"insert": rows}, **sliced)).run()
    assert space.column(BY_PARTITION.format("gl")) == [[1, 2], [3], [4], [5], [6]]
    assert space.column(BY_PARTITION.format("$WS_reporting.gl")) == [[5], [6]]
    space.define(
        on("gl", {"update": {"set": {"day": "day + 31"}, "where": "n = 5"}}, **sliced | {"empty": False})
    ).run()
    assert space.column(BY_PARTITION.format("gl"))[-1] == [5, 6]
    latest = latest_versions(owner, [(space.code, "gl")])[-1]
    assert (latest.added, latest.removed, latest.kept_rows) == (1, 1, 2)
    undo(*place, "gl")
    assert space.column(BY_PARTITION.format("gl")) == [[1, 2], [3], [4], [5], [6]]
    assert "outside the slice" in space.define(on("gl", {"sql": "delete from gl"}, **sliced)).fail()["error"]

    load(space, "day,n\n2027-01-01,7\n", **part)
    undo(*place, "gl")
    assert space.column("select n from gl order by n") == [1, 2, 3, 4, 5, 6]
    lock_rows(*place, "january", {"day": ["2026-01"]}, "Closed")
    truncating = {"sql": f'truncate "gl${typology}"' if typology else "truncate gl"}
    error = space.define(on("gl", truncating, **part)).fail()["error"]
    assert "closed by the lock january, so nothing was changed.\nFor example" in error
    space.update(gl(partition_by="", indexes=[]))
    assert space.column(BY_PARTITION.format("gl")) == [[1, 2, 3, 4, 5, 6]]
    with pytest.raises(Refusal, match="closed by the lock january"):
        load(space, "day,n\n2027-01-01,7\n", **part)


def test_another_workspace_cannot_see_which_months_have_partitions(make_space, load, owner):
    load(space := make_space(gl(columns=COLUMNS, partition_by="day")), "day,n\n2031-07-01,1\n")
    [(partition,)] = owner.execute(f"select tableoid from {space.code}.gl")
    with connect(Site.of(make_space(gl(columns=COLUMNS)).workspace, "prod"), Login.READER) as other:
        [(name,)] = other.execute(f"select relname from pg_class where oid = {partition}")
        assert re.fullmatch(r"gl part \w{12}", name)
        for bound in ("relpartbound from pg_class", f"pg_get_partition_constraintdef({partition})"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                other.execute(f"select {bound}")


def test_rows_wait_in_the_remainder_while_a_reader_or_the_limit_is_in_the_way(make_space, load, owner, monkeypatch):
    monkeypatch.setattr(partitions, "MAX_PARTITIONS", 3)
    monkeypatch.setattr(partitions, "LOCK_ATTEMPTS", 1)
    monkeypatch.setattr(writing, "MANY_ROWS", 2)
    space = make_space(gl(columns=COLUMNS, key=["n", "entity"], partition_by="entity"))
    load(space, "entity,n\nit's,1\na\\b,2\nit's,3\n")
    assert space.column(BY_PARTITION.format("gl")) == [[1, 3], [2]]
    [version] = latest_versions(owner, [(space.code, "gl")])
    assert (version.added, version.removed) == (3, 0)
    with connect(Site.of(space.workspace, "prod"), Login.READER) as reader, reader.transaction():
        reader.execute("table gl")
        load(space, "entity,n\nx,4\ny,5\nz,6\n", append=True)
    assert space.column(BY_PARTITION.format("gl")) == [[1, 3], [2], [4, 5, 6]]
    load(space, "entity,n\nx,7\n", append=True)
    assert space.column(BY_PARTITION.format("gl")) == [[1, 3], [2], [4, 5, 7], [6]]
    with pytest.raises(Refusal, match="already"):
        load(space, "entity,n\nz,6\n", append=True)


def test_indexes_and_partitions_follow_their_columns(make_space, load, owner):
    space = make_space(gl(columns=COLUMNS, indexes=[["entity", "n"], ["n"]], partition_by="day"))
    load(space, "day,n\n2026-01-01,1\n")

    def stored():
        tables = [read_tables(owner, schema, ["gl"])["gl"] for schema in (space.code, f"{space.code}_reporting")]
        [both] = {(table.indexes, table.partition_by) for table in tables}
        return sorted(both[0]), both[1]

    dataset, client = space.workspace.datasets.get(), Cast(space.workspace).client("editor")
    form = {
        "row": "012",
        "source": COLUMNS,
        "name": ["period", "a,b", "n"],
        "type": COLUMNS.values(),
        "digits": ["", "", ""],
    }
    texts = {"indexes": 'entity, n\r\n"a,b"', "partition_by": "day", "revision": dataset.revision}
    client.post(f"/datasets/{dataset.pk}/edit/", {name: list(each) for name, each in form.items()} | texts)
    assert stored() == ([("a,b",), ("a,b", "n")], "period")
    assert "By period" in client.get(f"/datasets/{dataset.pk}/columns/").text
    undo(User.system(), space.workspace, "prod", "gl")
    assert stored() == ([("entity",), ("entity", "n")], "day")
    space.update(gl(indexes=[["entity"], ["day"]]))
    assert stored() == ([("day",), ("entity",)], "day")
    space.update(gl(columns={"day": "timestamptz", "n": "integer"}))
    assert stored() == ([("day",)], "day")
    assert space.rows("select day::date, n from gl") == [(date(2026, 1, 1), 1)]
    for keys, problem in [
        ({"key": ["n"]}, "The key of gl must include day"),
        ({"indexes": [["dya"]]}, "An index names dya.*day"),
        ({"indexes": [[]]}, "1 to 32 different columns"),
        ({"columns": {"day": "double"}, "partition_by": "day"}, "cannot be partitioned by day"),
    ]:
        with pytest.raises(Refusal, match=problem):
            space.update(gl(**keys))


def test_publishing_and_the_export_carry_the_storage(make_space, owner):
    storage = {"indexes": [["entity"]], "partition_by": "day"}
    space = make_space({"mode": "dev_prod", **gl(columns=COLUMNS)}).define(on("gl", {"delete": "false"}))
    publish(User.system(), space.dtp())
    space.update(gl(**storage))
    publish(User.system(), space.dtp())
    table = read_tables(owner, space.code, ["gl"])["gl"]
    assert (table.indexes, table.partition_by) == ({("entity",)}, "day")
    assert yaml.safe_load(export_workspace(User.system(), space.workspace))["datasets"][0].items() >= storage.items()
