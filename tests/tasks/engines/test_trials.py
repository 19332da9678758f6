import html
import re

from django.urls import reverse

from tasks.models import Run
from tests.cast import Cast
from tests.tasks.activities import on, sql
from tests.tasks.api.calling import Caller
from tests.tasks.engines.every_engine import replace_rows


def test_trying_on_duckdb_shows_both_times_and_whether_the_rows_are_equal(make_space):
    space = make_space({"datasets": [{"code": code, "columns": {"id": "integer", "n": "numeric"}} for code in "st"]})
    replace_rows(space, "s", [(1, 7), (2, 8)])
    cast = Cast(space.workspace)
    editor = cast.client("editor")

    def start(run, code="A", client=editor):
        return client.post(reverse("run_try_on_duckdb", args=[run.steps.get(code=code).pk]))

    def result(url):
        for pk in re.findall(r"\d+", url):
            space.wait(Run.objects.get(pk=pk))
        return html.unescape(editor.get(url).text)

    doubling = on("t", {"insert": "select id, n * ${by} as n from s"}, empty=True)
    run = space.define(doubling, sql("select 1", code="B"), parameters={"by": {}}).run(parameters={"by": "2"}).run
    assert start(run, client=cast.client("operator")).status_code == 403
    assert start(run, "B").status_code == 400
    url = start(run).url
    assert url.endswith(f"?baseline={run.pk}")
    assert "are equal on both engines" in (page := result(url)) and "for columnar copies" in page
    replace_rows(space, "s", [(1, 7), (2, 9)])
    assert "have changed since" in result(url)

    # An activity that appends would add its rows a second time, so PostgreSQL gets a debug run too.
    run = space.define(on("t", {"insert": "select id, id / 2 as n from s"})).run().run
    assert "1 is added, 1 is removed." in result(start(run).url)
    assert space.column("select count(*) from t") == [4]

    api = Caller(cast.editor)
    trial = api.post(f"attempts/{run.steps.get(code='A').pk}/trials")
    tried, baseline = (Run.objects.get(pk=trial[engine]["run_id"]) for engine in ("duckdb", "postgresql"))
    assert [space.wait(each)["state"] for each in (tried, baseline)] == ["succeeded"] * 2
    trial = api.get(f"runs/{tried.pk}/trial?baseline={baseline.pk}")
    assert (trial["is_equal"], trial["differences"]) == (False, {"added": 1, "removed": 1})
    assert trial["first_differences"] == {"kind": "removed", "columns": ["id", "n"], "rows": [["1", "0"]]}
    plans = f"attempts/{tried.steps.get(code='A').pk}/query-plans"
    [planned], measured = api.get(plans)["statements"], api.post(f"{plans}/measure")
    assert (planned["engine"], planned["seconds"], measured["shares_of"]) == ("duckdb", None, "time")
    assert [line["rows"] for line in measured["lines"] if line["action"] == "Reads a columnar copy"] == [2]

    run = space.define(on("t", {"insert": "select length(to_char(id, '9')) as id from s"})).run().run
    assert re.search("DuckDB: .*to_char does not exist", result(start(run).url))
