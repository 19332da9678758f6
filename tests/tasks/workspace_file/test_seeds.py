"""The rows of a seed travel with its definition, exactly, and every rule for a load holds."""

import pytest
from django.urls import reverse
from hypothesis import given, settings
from hypothesis import strategies as st

from tasks.production.publishing import Breaking, Consent, next_release, publish
from tasks.workspace_file.exporting import export_folder, export_workspace, export_zip
from tasks.workspace_file.importing import import_workspace
from tasks.workspace_file.opening import open_path
from tests.cast import Cast
from tests.spaces import Space
from tests.tasks.api.calling import Caller
from tests.tasks.workspace_file.documents import QUICK, TEXT
from workspaces.datasets import seeds
from workspaces.datasets.history.undoing import undo
from workspaces.datasets.row_locks import lock_rows
from workspaces.datasets.seed_text import as_csv, read_csv
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.versions import find_versions

RATES = {"code": "rates", "columns": {"day": "date", "rate": "numeric(6,2)"}, "key": ["day"]}
TWO_DAYS = "day,rate\n2026-01-01,1.10\n2026-02-01,1.20\n"
EVERY_TYPE = {
    "t %s": "text",
    "i": "integer",
    "n": "numeric",
    "d": "double",
    "b": "boolean",
    "day": "date",
    "at": "timestamp",
    "tz": "timestamptz",
    "j": "jsonb",
}
EXACT = '''typology,t %s,i,n,d,b,day,at,tz,j
actual,"",-1,1.10,0.1,true,0044-03-15 BC,2026-10-25 02:30:00.000001,2026-10-25 00:30:00+00,"{""a"": 1.0}"
actual," 007 ",,NaN,-Infinity,false,infinity,,2026-10-25 01:30:00+00,null
actual,"\\N",,123456789012345678901234567890.000000001,1e-320,,,,,""""""
actual,"a,""b""\r\nc\n",,,,,,,,
actual,,,,,,,,,
actual,,,,,,,,,
budget,NULL,,,,,,,,
'''


def rates(rows, **more):
    return {"datasets": [RATES | {"rows": rows} | more]}


def versions(space, code="rates", environment=None):
    schema = space.workspace.schema(space.workspace.environment(environment))
    with connect_as_owner() as owner:
        return find_versions(owner, "schema = %s and dataset = %s", [schema, code])


@pytest.fixture(scope="module")
def shared(installation):
    return Space(rates(TWO_DAYS))


@settings(QUICK, max_examples=200)
@given(st.integers(1, 3).flatmap(lambda n: st.lists(st.tuples(*[st.none() | TEXT | st.just(r"\N")] * n), max_size=3)))
def test_any_rows_come_back_from_their_text(rows):
    assert [row for _, row in read_csv("t", as_csv(rows), 3)] == rows


def test_values_are_exact_in_the_file_and_in_the_folder(make_space, tmp_path):
    entry = {"code": "t", "columns": EVERY_TYPE, "typologies": ["actual", "budget"], "rows": EXACT}
    space = make_space({"timezone": "Europe/Berlin", "datasets": [entry]})
    assert space.column('select "t %s" from t order by "t %s" collate "C"') == [
        *("", " 007 ", "NULL", "\\N", 'a,"b"\r\nc\n', None, None)
    ]
    export_folder(User.system(), space.workspace, tmp_path)
    assert (tmp_path / "datasets/t.csv").read_bytes() == EXACT.encode()
    before = versions(space, "t")
    file = export_workspace(User.system(), space.workspace)
    for content in (open_path(tmp_path), export_zip(User.system(), space.workspace), file):
        assert import_workspace(User.system(), content).changes == []
    assert versions(space, "t") == before
    # One of two equal rows goes, and the other typology is not written.
    fewer = EXACT.replace("actual,,,,,,,,,\n", "", 1)
    assert space.update({"datasets": [{"code": "t", "rows": fewer}]}).changes == ["Seed t: removed 1 row."]
    assert space.column("select count(*) from t") == [6]
    assert [each.typology for each in versions(space, "t")[len(before) :]] == ["actual"]


def test_another_spelling_writes_nothing_on_either_side(shared, tmp_path):
    spelled = 'Rate, day,\r\n1.2, "2026-02-01",\r\n \r\n"1.1",2026-01-01 ,\r\n,,\r\n'
    assert shared.update(rates(spelled)).changes == []
    export_folder(User.system(), shared.workspace, tmp_path)
    (tmp_path / "datasets/rates.csv").write_text(spelled, encoding="utf-8-sig")
    assert export_folder(User.system(), shared.workspace, tmp_path).written == {}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (TWO_DAYS + "01/03/2026,1\n2026-04-01,1", "line 4: .*not an ISO date"),
        (TWO_DAYS + "2026-03-01,1.005", "line 4: .*rate: it would be rounded. "),
        (TWO_DAYS + "2026-03-01,12345", "line 4: in the column rate, numeric field overflow"),
        (TWO_DAYS + "2026-03-01,1,5", "line 4: it has 3 values"),
        (TWO_DAYS + "20260101,1", "line 4: it has the same key as line 2"),
        (TWO_DAYS + ",1", r"line 4: the key \(day\) needs a value"),
        (TWO_DAYS + '"2026,1', "line 4: a quoted value"),
        ("day;rate\n", "line 1: .*not separated by commas"),
        ("day,rat\n", r"Did you mean rate\?"),
        ("day\n", "lacks the column rate"),
        ("", "lacks the column day"),
        ("day,rate\n", "would only delete 2 rows"),
    ],
)
def test_bad_rows_are_refused_with_their_line(shared, rows, message):
    with pytest.raises(Refusal, match=message):
        shared.update(rates(rows))
    assert shared.column("select count(*) from rates") == [2]


def test_limits_and_writers(shared, monkeypatch):
    with pytest.raises(Refusal, match="rates is a seed"):
        shared.define({"target": "rates"})
    with pytest.raises(Refusal, match="seed: false"):
        shared.update(rates(TWO_DAYS, seed=False))
    monkeypatch.setattr(seeds, "MAX_ROWS", 1)
    with pytest.raises(Refusal, match="line 3: there are too many rows"):
        shared.update(rates(TWO_DAYS))
    with pytest.raises(Refusal, match="too large for a seed"):
        export_workspace(User.system(), shared.workspace)


def test_history_undo_locks_rules_and_stewards_hold(make_space):
    space = make_space(rates(TWO_DAYS))
    cast, changed = Cast(space.workspace), TWO_DAYS.replace("1.20", "1.25")
    cast.add_steward("rates")
    assert space.update(rates(TWO_DAYS), cast.viewer).changes == []
    with pytest.raises(Refusal, match="lacks permission to load"):
        space.update(rates(changed), cast.viewer)
    lock_rows(
        User.system(), space.workspace, space.workspace.editing_environment, "Jan", {"day": ["2026-01"]}, "Closed"
    )
    with pytest.raises(Refusal, match="Jan"):
        space.update(rates(TWO_DAYS.replace("1.10", "1.11")))
    assert space.update(rates(changed), cast.steward).changes == ["Seed rates: added 1 row and removed 1 row."]
    last = versions(space)[-1]
    assert (last.kind, last.actor, last.file) == ("load", cast.steward.username, "rates.csv")
    undo(User.system(), space.workspace, space.workspace.editing_environment, "rates")
    assert space.column("select max(rate)::text from rates") == ["1.20"]

    # A new column, its rule and its values can come in one import.
    columns = RATES["columns"] | {"note": {"type": "text", "values": ["ok"]}}
    noted = "day,rate,note\n2026-01-01,1.10,\n2026-02-01,1.20,ok\n"
    with pytest.raises(Refusal, match="must be one of ok"):
        space.update(rates(noted.replace("ok", "no"), columns=columns), overwrite=True)
    space.update(rates(noted, columns=columns), overwrite=True)
    for expected in ([None, "ok"], [None, None]):
        assert space.column("select note from rates order by day") == expected
        undo(User.system(), space.workspace, space.workspace.editing_environment, "rates", to=versions(space)[-2].id)


def test_publishing_takes_the_rows_to_production(make_space):
    reading = {"code": "main", "activities": [{"code": "a", "operations": [{"sql": "select * from rates"}]}]}
    space = make_space(rates(TWO_DAYS) | {"mode": "dev_prod", "four_eyes": True, "dtps": [reading]})
    cast = Cast(space.workspace)

    def live():
        return space.column("select max(rate)::text from rates", environment="prod")[0]

    publish(cast.admin, space.dtp())
    assert live() == "1.20" and next_release(space.dtp()).is_live
    space.update(rates(TWO_DAYS.replace("1.20", "1.30")), cast.admin)
    assert live() == "1.20"
    assert "+  2026-02-01,1.30" in next_release(space.dtp()).view_changes[0].lines()
    with pytest.raises(Refusal, match="another admin must"):
        publish(cast.admin, space.dtp())
    publish(cast.root, space.dtp())
    assert live() == "1.30"

    loads = f"workspaces/{space.code}/loads?dataset=rates&env=prod&file_name=a.csv"
    Caller(cast.admin).post(loads, TWO_DAYS.replace("1.20", "9").encode())
    with pytest.raises(Breaking, match=f"{cast.admin} changed the rows of rates in production"):
        publish(cast.root, space.dtp())
    publish(cast.root, space.dtp(), consent=Consent(breaking=True))
    assert live() == "1.30"


def test_the_form_makes_a_dataset_a_seed(make_space, monkeypatch):
    space = make_space({"datasets": [{"code": "t", "columns": {"n": "text"}}]})
    cast, dataset = Cast(space.workspace), space.workspace.datasets.get()
    Caller(cast.editor).post(f"workspaces/{space.code}/loads?dataset=t&file_name=a.csv", b"n\nx\ny\n")
    form = {"row": "0", "source": "n", "name": "n", "type": "text", "digits": "", "revision": 1, "seed": "on"}
    with monkeypatch.context() as patch:
        patch.setattr(seeds, "MAX_ROWS", 1)
        assert (
            "too large for a seed" in cast.client("editor").post(reverse("dataset_edit", args=[dataset.pk]), form).text
        )
    assert cast.client("editor").post(reverse("dataset_edit", args=[dataset.pk]), form).status_code == 302
    assert "    seed: true\n    rows: |\n      n\n      x\n      y\n" in export_workspace(cast.viewer, space.workspace)
