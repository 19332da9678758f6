"""A check that finds rows: its count, its kept rows and its severity."""

import io

import pyarrow.parquet as parquet
import pytest

from tasks.alerts.notices import notify_of_warnings
from tasks.models import FailedCheck, Run, Subscription
from tasks.operations.check import MAX_KEPT_BYTES, MAX_KEPT_ROWS
from tests.cast import Cast, unique

pytestmark = pytest.mark.usefixtures("installation")
ORDERS = "datasets: [{code: orders, columns: {id: integer}}]"
TRICKY = r"""select id, 'a,"b"\ (c)' as id, '' as empty, null::date as day, 1.50 as amount, true as ok from orders"""


def warning(query, **more):
    return {"check": {"query": query, "severity": "warn", **more}}


def test_a_failed_check_keeps_its_rows_although_the_activity_rolls_back(make_space):
    insert = {"insert": "select generate_series(1, 12) as id"}
    check = {"check": {"query": f"{TRICKY} order by 1", "message": "Unmapped"}}
    space = make_space(ORDERS).define({"target": "orders", "operations": [insert, check]})

    result = space.fail()

    assert result["error"].startswith("A: Unmapped (operation 2 (check)): 12 rows. Among them:\n")
    assert space.rows("table orders") == []
    assert not result["has_warnings"]
    kept = result.run.failed_checks.get()
    assert kept.rows == [[str(number), r'a,"b"\ (c)', "", None, "1.50", "t"] for number in range(1, 13)]
    viewer = Cast(space.workspace).client("viewer")
    assert f"/failed-checks/{kept.pk}/" in viewer.get(f"/runs/{result['id']}/").text
    assert viewer.get(f"/failed-checks/{kept.pk}/?q=12").text.count("<tr>") == 2
    files = {kind: viewer.get(f"/failed-checks/{kept.pk}/export/?format={kind}") for kind in ("parquet", "xlsx", "x")}
    table = parquet.read_table(io.BytesIO(files["parquet"].getvalue()))
    assert table.column_names == ["id", "id_2", "empty", "day", "amount", "ok"]
    assert table["id"].to_pylist() == list(range(1, 13))
    assert (files["xlsx"].status_code, files["x"].status_code) == (200, 400)


@pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
def test_all_rows_are_counted_and_the_first_are_kept(make_space, engine):
    many = warning("select * from generate_series(1, 25000) as t(n); -- all")
    wide = warning("select repeat('x', 1000000) from generate_series(1, 12)")
    space = make_space("").define({"engine": engine, "operations": [many, wide, warning("select 1 where false")]})

    checks = space.run().entry("A")["failed_checks"]

    assert [(each["count"], each["kept"]) for each in checks] == [(25000, MAX_KEPT_ROWS), (12, 9)]
    assert sum(each["size"] for each in checks) <= MAX_KEPT_BYTES


def test_a_warning_shows_in_lists_and_notices_and_outlasts_reuse(make_space, installation, tmp_path):
    operations = [{"insert": "select 7 as id"}, warning("select id from orders", message="Look")]
    space = make_space(ORDERS).define({"target": "orders", "empty": True, "operations": operations})
    first, second = space.run(), space.run(force=False)
    cast = Cast(space.workspace)

    assert second.entry("A")["reused"] == first["id"]
    assert first["has_warnings"] and second["has_warnings"]
    assert second.entry("A")["warnings"] == ["Look (operation 2 (check)): 1 row."]
    assert second.run.failed_checks.get(pk=second.entry("A")["failed_checks"][0]["id"]).rows == [["7"]]
    assert space.column("table orders") == [7]
    assert installation.cli("checks", second["id"], "--to", tmp_path / "rows.csv").returncode == 0
    assert (tmp_path / "rows.csv").read_text("utf-8-sig").split() == ['"id"', "7"]

    Subscription.objects.create(dtp=space.dtp(), user=cast.viewer)
    Run.objects.filter(pk=second["id"]).update(trigger="schedule")
    notify_of_warnings(second.run, has_warned=True)
    assert cast.viewer.notifications.latest("pk").text.endswith("succeeded with warnings in A.")

    clean = space.define({"operations": [warning("select 1 where false")]}).run()
    listed = cast.client("viewer").get(f"/w/{space.code}/runs/?state=warned").text
    assert not clean["has_warnings"]
    assert (listed.count("state warned"), f'id="run-{clean["id"]}"' in listed) == (2, False)


def test_the_rows_are_hidden_and_masked_as_the_log_is(make_space):
    rate, key = unique("rate"), unique("key")
    secret = {"name": key, "kind": "secret", "value": "Hush4Now9Xy"}
    space = make_space({"globals": [{"name": rate, "value": "planted", "controlled": True}, secret]})
    check = warning(f"select '${{{rate}}}', 'Hush4Now9Xy'")
    result = space.define({"operations": [{"shell": f'echo "${{{key}}}"'}, check]}).run()
    kept, viewer = FailedCheck.objects.get(run=result["id"]), Cast(space.workspace).client("viewer")

    assert kept.rows == [["planted", "***"]]
    assert "failed-checks" not in viewer.get(f"/runs/{result['id']}/?step={kept.step_id}").text
    assert [viewer.get(f"/failed-checks/{kept.pk}/{end}").status_code for end in ("", "export/")] == [403, 403]
