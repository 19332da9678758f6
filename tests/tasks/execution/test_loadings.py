"""A loading reads a file's column as the type that it fills, and never stops filling a column unnoticed."""

from datetime import date
from decimal import Decimal

import pytest

from tasks.definition.catalog import Catalog
from tasks.documents.nested_form import NestedForm
from tasks.web.workbench.cards import loading_card
from workspaces.files.options import ReadOptions
from workspaces.models import User
from workspaces.sources.uploads import Waivers, restore_version, save_upload

SOURCE = {"code": "src", "columns": {"id": "integer", "amount": "numeric"}}
TARGET = {"code": "t", "columns": {"id": "integer", "amount": "numeric", "note": "text"}}


@pytest.fixture
def upload(tmp_path):
    def save(space, text, **options):
        (path := tmp_path / "u.csv").write_text(text)
        waivers = Waivers(allow_data_loss=True)
        save_upload(User.system(), space.workspace, "u", path, path.name, ReadOptions(**options), waivers=waivers)

    return save


def loading(space, **keys):
    return space.define({"target": "t", "empty": True, "loadings": [keys]})


def rename(space, dataset, old="amount", new="total"):
    columns = {new if name == old else name: kind for name, kind in dataset["columns"].items()}
    space.update({"datasets": [dataset | {"columns": columns}]}, allow_data_loss=True)


def card(space, kind, name):
    row = NestedForm({"kind": kind, kind: name, "by_name": True})
    return loading_card(Catalog(space.workspace), NestedForm({"target": "t"}), row)


@pytest.mark.parametrize("has_run", [True, False])
@pytest.mark.parametrize("renamed", [SOURCE, TARGET], ids=["source", "target"])
def test_a_renamed_column_fails_the_loading(make_space, renamed, has_run):
    space = loading(make_space({"datasets": [SOURCE, TARGET]}), dataset="src")
    if has_run:
        space.run()
    rename(space, renamed)
    assert "used to fill" in card(space, "dataset", "src")["loss"]
    assert "amount" in space.fail()["error"]
    loading(space, dataset="src")
    assert "used to fill" in space.fail(trigger="debug")["error"]
    rename(space, TARGET if renamed is SOURCE else SOURCE)
    space.run()


def test_changes_that_lose_nothing_and_a_mapping_are_accepted(make_space):
    space = loading(make_space({"datasets": [SOURCE, TARGET]}), dataset="src")
    space.run()
    for columns in (TARGET["columns"] | {"new": "date"}, {"id": "integer", "note": "text", "new": "date"}):
        space.update({"datasets": [TARGET | {"columns": columns}]})
        space.run()
    rename(space, SOURCE, "id", "number")
    space.fail()
    loading(space, dataset="src", columns={"id": "number"}).run()


def test_a_shared_datasets_renamed_column_fails_the_guests_loading(make_space):
    guest = make_space({"datasets": [TARGET]})
    host = make_space({"datasets": [SOURCE | {"shared_with": [guest.code]}]})
    loading(guest, dataset=f"{host.code}.src")
    rename(host, SOURCE)
    assert "no longer has a column for amount" in guest.fail()["error"]


def test_a_renamed_header_fails_a_published_loading(make_space, upload, installation):
    space = loading(make_space({"mode": "dev_prod", "datasets": [TARGET]}), file="u")
    upload(space, "ID,Amount\n1,2.5\n")
    assert installation.cli("publish", space.code, "main").returncode == 0
    loading(space, file="u", columns={"id": "id"})
    upload(space, "ID,Amount EUR\n1,3.5\n")
    assert "no longer has a column for amount" in space.fail(environment="prod")["error"]
    restore_version(User.system(), space.workspace, "u", 1)
    space.run(environment="prod")
    assert space.rows("table t", environment="prod") == [(1, Decimal("2.5"), None)]


def test_the_loadings_tab_shows_the_matches_of_the_run(make_space, upload):
    columns = {"netamount": "numeric", "Due Day": "date", "other": "text"}
    space = loading(make_space({"datasets": [{"code": "t", "columns": columns}]}), file="u")
    upload(space, "Net Amount,due_day\n2.5,2026-03-31\n")
    assert card(space, "file", "u")["proposal"] == {"netamount": "netamount", "Due Day": '"Due Day"', "other": ""}
    space.run()
    assert space.rows("table t") == [(Decimal("2.5"), date(2026, 3, 31), None)]


def test_a_mapped_column_is_read_as_the_type_that_it_fills(make_space, upload):
    columns = {"code": "text", "day": "date", "cast_day": "date", "amount": "numeric(12,2)", "row": "jsonb"}
    space = make_space({"datasets": [{"code": "t", "columns": columns}]})
    mapping = {"code": "amount", "day": "Booked", "cast_day": "booked::date", "amount": "source.v"}
    loading(space, file="u", columns=mapping | {"row": "to_jsonb(source)"}, where="amount > 1000")
    upload(space, 'amount,booked,v\n"1,100",13-04-26,1.5\n2.5,Total,1.0051\n', date_order="dmy")
    space.run()
    day, row = date(2026, 4, 13), {"amount": 1100, "booked": "13-04-26", "v": 1.5}
    assert space.rows("table t") == [("1,100", day, day, Decimal("1.50"), row)]
    loading(space, file="u", columns={"amount": "v"})
    assert "row 3, column v: '1.0051' would be rounded" in space.fail()["error"]
