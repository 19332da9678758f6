import pytest

from tests.cast import unique
from tests.tasks.web.workbench.browsing import cells
from workspaces.files.options import ReadOptions
from workspaces.models import Connection, User
from workspaces.sources.connections import save_connection
from workspaces.sources.uploads import save_upload


def test_unsaved_code_is_filled_in_for_the_chosen_date(bench):
    form = bench({"operations": [{"sql": "select '${day}'"}], "parameters": {"day": {"value": "${yyyy-MM-dd}"}}}).open()
    found = form.preview("operations.0", {"date": "2026-02-28", "operations.0.sql": "select date '${day}' + 1"})
    assert "select date '2026-02-28' + 1" in found and cells(found) == [["2026-03-01"]]


def test_a_loop_s_variable_is_that_of_its_first_pass_unless_another_is_tried(bench):
    loops = [{"code": "each", "for_each": "select region from orders"}]
    form = bench({"loop": "each", "operations": [{"sql": "select '${region}'"}]}, loops=loops).open()
    assert cells(form.preview("operations.0")) == [["north"]]
    assert cells(form.preview("operations.0", {"tried.region": "O'Neil"})) == [["O'Neil"]]


@pytest.mark.parametrize(
    ("query", "rows"),
    [("select '${region}ern' as side", [["northern"]]), ("select 1 as side where false", []), ("select side", [])],
)
def test_an_inner_loop_sees_the_outer_one_s_first_pass_and_one_without_rows_asks_for_a_value(bench, query, rows):
    loops = [{"code": "each", "for_each": "select region from orders"}, {"code": "inner", "for_each": query}]
    form = bench({"loop": "each", "operations": [{"sql": "select '${side}'", "loop": "inner"}]}, loops=loops).open()
    found = form.preview("operations.0")
    assert (cells(found), "without a value for side" in found) == (rows, not rows)


@pytest.mark.parametrize(
    ("changes", "place", "rows"),
    [
        ({"slice": "id = 3"}, "slice", [["3", "south", "7"]]),
        ({"condition": "exists (select from orders)"}, "condition", [["t"]]),
        ({"operations": [{"delete": "amount > 6"}], "slice": "id < 3"}, "operations.0", [["1", "north", "10"]]),
        (
            {"operations": [{"update": {"set": {"amount": "amount * 2"}, "where": "id = 2"}}]},
            "operations.0",
            [["2", "north", "5", "10"]],
        ),
        ({"operations": [{"sql": "delete from orders"}]}, "operations.0", []),
        ({"operations": [{"insert": "with d as (delete from orders returning *) table d"}]}, "operations.0", []),
        ({"loadings": [{"dataset": "orders", "where": "id = 2"}]}, "loadings.0", [["2", "north", "5"]]),
        ({"loadings": [{"dataset": "orders", "where": "id = 2", "columns": {"id": "-id"}}]}, "loadings.0", [["-2"]]),
    ],
)
def test_it_shows_the_rows_and_changes_none(bench, changes, place, rows):
    work = bench({"target": "orders"} | changes)
    assert cells(work.open().preview(place)) == rows
    assert work.space.column("select sum(amount) from orders") == [22]


def test_postgresql_s_error_is_placed_in_the_author_s_text(bench):
    operation = {"update": {"set": {"region": "'${long}' ||\n'${long}' || regoin"}}}
    form = bench({"target": "orders", "operations": [operation], "parameters": {"long": {"value": "x\n" * 9}}}).open()
    found = form.preview("operations.0")
    assert 'data-field="operations.0.update.set.0.expression" data-line="2"' in found
    assert 'Line 2, column 14: column "regoin" does not exist' in found


def test_a_column_that_the_target_lacks_is_pointed_out(bench):
    form = bench({"target": "orders", "operations": [{"insert": "select 1 as amont"}]}).open()
    assert "no column amont. Did you mean amount?" in form.preview("operations.0")


def test_an_upload_goes_through_the_mapping_and_the_filter(bench, tmp_path):
    loading = {"file": "extra", "where": "amount > 1", "columns": {"region": "upper(area)", "amount": "amount"}}
    work, path = bench({"target": "orders", "loadings": [loading]}), tmp_path / "extra.csv"
    assert "has no upload extra" in work.open().preview("loadings.0")
    path.write_text("Area,Amount\nit's,2.5\nwest,1\n")
    save_upload(work.editor, work.workspace, "extra", path, path.name, ReadOptions())
    assert cells(work.open().preview("loadings.0")) == [["IT'S", "2.5"]]


def test_the_editor_is_told_datasets_columns_and_variables(bench):
    work = bench({})
    names = work.client("viewer").get(f"/w/{work.workspace.code}/names/").json()
    assert names["datasets"]["orders"] == ["id", "region", "amount"] and names["variables"]["bizdate"] == "global"


def test_a_connection_s_rows_are_previewed_and_its_columns_proposed(bench, shop, scratch_database):
    place = {key: scratch_database[key] for key in ("host", "port", "user")}
    erp = Connection(name=unique("erp"), database="scratch", sslmode="prefer", **place)
    save_connection(User.system(), erp, scratch_database["password"], [shop.workspace])
    loading = {"connection": erp.name, "query": "select * from generate_series(1, 3) id", "where": "id > 2"}
    form = bench({"target": "orders", "loadings": [loading]}).open()
    assert cells(form.preview("loadings.0")) == [["3"]]
    assert "Line 2, column 1" in form.preview("loadings.0", {"loadings.0.query": "select\nnope"})
    form.press("propose loadings.0.columns", {"loadings.0.by_name": None})
    assert form.values["loadings.0.columns.0.expression"] == "id"
