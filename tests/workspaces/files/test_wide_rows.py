"""A row that is too big for PostgreSQL is named, with the remedy, however it is written."""

import pytest

from tests.spaces import Space
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.install import install

AMOUNTS = [f"c{n}" for n in range(999)]
REMEDY = "A row can store 8,160 bytes"
QUERY = (
    f"select id, {', '.join(f'v as {name}' for name in AMOUNTS)} from (values (1, 0), (2, 12345.67), (3, 0)) t(id, v)"
)


@pytest.fixture(scope="module")
def space(installation):
    columns = {"id": "integer", **dict.fromkeys(AMOUNTS, "numeric")}
    return Space({"datasets": [{"code": "wide", "columns": columns, "key": ["id"], "typologies": ["actual"]}]})


@pytest.fixture
def file(tmp_path):
    rows = [[str(n), *["12345.67" if n in (30, 35) else "1"] * len(AMOUNTS)] for n in range(2, 40)]
    (tmp_path / "wide.csv").write_text("\n".join(map(",".join, [["id", *AMOUNTS], *rows])))
    return tmp_path / "wide.csv"


def error_of(space, **activity):
    return space.define({"target": "wide", "typology": "actual", **activity}).fail()["error"]


@pytest.mark.parametrize("options", [[], ["--replace-by", "id"]])
def test_a_load_names_the_row(space, installation, file, options):
    result = installation.cli("load", space.code, "wide", file, "--typology", "actual", *options)
    assert result.returncode == 2
    assert f"wide.csv, row 30: the row is too big. {REMEDY}" in result.stderr
    assert space.rows("select from wide") == []


def test_a_loading_names_the_row_of_its_upload(space, installation, file):
    assert installation.cli("upload", space.code, "amounts", file).returncode == 0
    assert f"row 30: the row is too big. {REMEDY}" in error_of(space, loadings=[{"file": "amounts"}])


@pytest.mark.parametrize(
    "operations",
    [
        [{"insert": QUERY}],
        [{"insert": "select 2 as id"}, {"update": {"set": dict.fromkeys(AMOUNTS, "12345.67")}}],
    ],
)
def test_an_activity_shows_the_first_values_of_the_row(space, operations):
    error = error_of(space, operations=operations)
    assert "The row begins with id = 2, c0 = 12345.67" in error
    assert REMEDY in error


def test_a_start_prepares_the_wide_tables_of_an_older_version(space):
    with connect_as_owner() as owner:
        owner.execute(f"drop trigger large_row on {space.code}.wide")
    install()
    assert "The row begins with id = 2" in error_of(space, operations=[{"insert": QUERY}])
