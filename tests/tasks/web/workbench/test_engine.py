from tests.tasks.web.workbench.browsing import cells

QUERY = "operations.0.insert"


def test_the_editor_saves_the_engine_and_points_out_its_differences(bench):
    query = "select region,\n  avg(amount)::numeric as amount -- a / b\nfrom orders group by 1"
    made = bench({"target": "orders", "operations": [{"insert": query}, {"delete": "amount / 2 > 1"}]})
    form = made.open()
    assert "In DuckDB" not in form.check()
    assert "warning" not in form.save({"engine": "duckdb"}).toast["tone"]
    assert made.stored()["engine"] == "duckdb"
    found = form.check()
    assert [found.count(text) for text in ("avg gives a double", "rounded to 3", "/ gives")] == [1, 1, 0]
    assert f'data-field="{QUERY}" data-line="2" data-column="3"' in found
    assert form.submit({"engine": "duck"}).invalid == ["engine"]


def test_a_preview_runs_on_the_engine(bench):
    form = bench({"target": "orders", "engine": "duckdb", "operations": [{"insert": "from orders"}]}).open()
    query = "select region, sum(amount) / 2 as amount, 'infinity'::date, [max(id)], null from orders"
    query += " group by all order by 1"
    found = form.preview("operations.0", {QUERY: query})
    assert cells(found) == [["north", "7.5", "infinity", "[2]", "NULL"], ["south", "3.5", "infinity", "[3]", "NULL"]]
    found = form.preview("operations.0", {QUERY: "select id,\n nope from orders"})
    assert 'Line 2, column 2: Referenced column "nope" not found' in found
