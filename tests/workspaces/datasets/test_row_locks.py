"""Closed rows stay as they are, whoever writes, and only a transaction's net effect counts."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tasks.production.copying import copy_to_development
from tasks.production.publishing import Consent, publish
from tests.cast import Cast, assert_accessible
from tests.spaces import Space
from tests.tasks.api.calling import Caller
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import delete_dataset, save_dataset
from workspaces.datasets.history.undoing import undo
from workspaces.datasets.row_locks import find_lock, lock_rows, unlock_rows
from workspaces.errors import Refusal
from workspaces.files.options import ReadOptions
from workspaces.loads.loading import Load, load_file
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import User
from workspaces.spec import DatasetSpec
from workspaces.warehouse.closed_rows import ClosedRows
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.install import install

COLUMNS = {"period": "text", "amount": "numeric", "at": "timestamptz", "share": "double", "note": "text"}
ROWS = """
    select period, amount, timestamptz '2026-11-30 23:30Z' as at, 0.1::float8 + 0.2 as share
    from (values ('nov', 1.5), ('nov', 1.5), ('dec', 2.5)) as given(period, amount)
"""
NOVEMBER = "where period = 'nov' and typology = 'actual'"
NAME = "Nov '26 100%"


def close(space, name=NAME, datasets=(), environment="prod", **where):
    where = {column: [values] if isinstance(values, str) else values for column, values in where.items()}
    return lock_rows(User.system(), space.workspace, environment, name, where, "Audited", datasets)[1]


def write(space, *operations, **activity):
    return space.define({"target": "j", "typology": "actual", "operations": list(operations), **activity})


def load(space, folder, code, text, **options):
    (path := folder / "rows.csv").write_text(text)
    load_file(User.system(), Load(space.workspace, "prod", code, **options), path, path.name, ReadOptions())


def reshape(space, columns=COLUMNS, typologies=("actual", "budget"), renames=None):
    spec = DatasetSpec(code="j", columns=columns, typologies=typologies)
    with changing(space.workspace, "prod", ["j"]) as change:
        save_dataset(change, User.system(), space.workspace, "prod", spec, True, renames)


def closed_space():
    space = Space({"datasets": [{"code": "j", "columns": COLUMNS, "typologies": ["actual", "budget"]}]})
    write(space, {"insert": ROWS}, update_reporting=True).run()
    close(space, period="nov")
    return space


@pytest.fixture(scope="module")
def shared(installation):
    return closed_space()


@pytest.fixture
def space(installation):
    return closed_space()


@pytest.mark.parametrize(
    "operation",
    [
        {"insert": "select 'nov' as period"},
        {"delete": "amount = 1.5"},
        {"update": {"set": {"period": "'nov'"}}},
        {"update": {"set": {"period": "'dec'"}}},
        {"python": "write([{'period': 'nov'}])"},
        {"sql": 'truncate "j$actual"'},
        {"sql": f"delete from j {NOVEMBER} and ctid = (select min(ctid) from j {NOVEMBER})"},
        {"sql": f"do $$ begin update j set amount = 1.50 {NOVEMBER}; end $$"},
        {"sql": f"set extra_float_digits = -3; update j set share = 0.3 {NOVEMBER}; reset all"},
        {"sql": f"do $$ begin delete from j {NOVEMBER}; begin set constraints all immediate; "
         "exception when others then null; end; end $$"},
    ],
)  # fmt: skip
def test_no_operation_changes_closed_rows(shared, operation):
    assert NAME in write(shared, operation).fail()["error"]
    assert shared.column(f"select amount::text from j {NOVEMBER}") == ["1.5", "1.5"]


@pytest.mark.parametrize(
    "script",
    [
        f"update j set amount = amount + 1 {NOVEMBER}; update j set amount = amount - 1 {NOVEMBER}",
        'set constraints all immediate; create temp table kept as table j; truncate "j$actual"; '
        "set timezone = 'Asia/Tokyo'; set datestyle = german; insert into \"j$actual\" table kept",
        f"do $$ begin delete from j {NOVEMBER}; raise 'undo'; exception when others then null; end $$",
    ],
)
def test_only_the_net_effect_counts(shared, script):
    write(shared, {"sql": script}, update_reporting=True).run()


def test_a_rebuild_may_change_open_rows_and_a_debug_run_any(shared):
    write(shared, {"insert": ROWS.replace("2.5", "7")}, empty=True, update_reporting=True).run()
    assert shared.column("select amount from $WS_reporting.j where period = 'dec'") == [7]
    run = write(shared, {"delete": "true"}).run(trigger="debug").run
    assert (shared.column("select count(*) from j", debug_run=run.pk), len(shared.rows("table j"))) == ([0], 3)


def test_the_reporting_copy_is_closed_too(space):
    write(space, {"insert": "select 'oct' as period"}).run()
    assert close(space, "october", period="oct") == ["Closed the rows with period = oct in j."]
    assert f"{space.code}_reporting.j" in write(space, update_reporting=True).fail()["error"]


def test_loads_and_later_datasets_obey_until_the_lock_is_reopened(space, tmp_path):
    load(space, tmp_path, "j", "period,amount\ndec,3\n", typology="actual", replace_by=("period",))
    for code, options in [("j", {"typology": "actual"}), ("j", {"typology": "budget"}), ("fresh", {})]:
        with pytest.raises(ClosedRows, match=NAME):
            load(space, tmp_path, code, "Period,amount\nnov,3\n", **options)
    reshape(space, dict(reversed(COLUMNS.items())), ("actual", "plan"))
    with pytest.raises(ClosedRows, match=NAME):
        load(space, tmp_path, "j", "period\nnov\n", typology="plan")
    assert NAME in write(space, update_reporting=True, empty=True).fail()["error"]
    unlock_rows(User.system(), find_lock(space.workspace, "prod", NAME), "Late invoice")
    space.run()


def test_a_change_of_columns_must_keep_closed_rows(space):
    def renamed(**names):
        return {"columns": {names.get(name, name): kind for name, kind in COLUMNS.items()}, "renames": names}

    space.define()
    for change in [
        {"columns": {name: kind for name, kind in COLUMNS.items() if name != "amount"}},
        {"columns": COLUMNS | {"amount": "integer"}},
        {"typologies": ("budget",)},
        renamed(amount="share", share="amount"),
    ]:
        with pytest.raises(ClosedRows, match=NAME):
            reshape(space, **change)
    with pytest.raises(ClosedRows, match=NAME), changing(space.workspace, "prod", ["j"]) as change:
        delete_dataset(change, User.system(), space.workspace.datasets.get(), True)
    kept = {"month": "text", "net": "numeric(9,2)", "at": "timestamptz", "share": "double", "more": "date"}
    reshape(space, kept, ("actual",), {"amount": "net", "period": "month"})
    assert NAME in write(space, {"update": {"set": {"more": "current_date"}}}).fail()["error"]


def test_an_undo_must_keep_closed_rows(make_space, tmp_path):
    columns = {"period": "text", "debit": "integer", "credit": "integer"}
    space = make_space({"datasets": [{"code": "j", "columns": columns, "history": 30}]})

    def take_back():
        undo(User.system(), space.workspace, "prod", "j")

    load(space, tmp_path, "j", "period,debit,credit\nnov,1,2\n")
    space.define({"target": "j", "operations": [], "update_reporting": True}).run()
    reshape(space, columns, (), {"debit": "credit", "credit": "debit"})
    close(space, period="nov")
    with pytest.raises(ClosedRows, match=r"remove \(credit = '1', debit = '2', period = 'nov'\) and add"):
        take_back()
    load(space, tmp_path, "j", "period,debit,credit\nnov,2,1\ndec,3,4\n")
    take_back()
    reshape(space, {"note": "text"} | columns, ())
    take_back()
    assert space.rows("table j union all table $WS_reporting.j") == [("nov", 2, 1)] * 2
    load(space, tmp_path, "j", "period\ndec\n", append=True)
    close(space, "december", period="dec")
    with pytest.raises(ClosedRows, match="december"):
        take_back()


def test_an_undo_brings_no_closed_rows_back(make_space, tmp_path):
    space = make_space({"datasets": [{"code": "other", "columns": COLUMNS}]})
    load(space, tmp_path, "j", "period\nnov\n")
    with changing(space.workspace, "prod", ["j"]) as change:
        delete_dataset(change, User.system(), space.workspace.datasets.get(code="j"), True)
    close(space, period="nov")
    with pytest.raises(ClosedRows, match=NAME):
        undo(User.system(), space.workspace, "prod", "j")
    assert not space.workspace.datasets.filter(code="j")


def test_values_are_matched_by_type(make_space, tmp_path):
    columns = {"day": "date", "at": "timestamptz", "entity": "integer"}
    datasets = [{"code": "t", "columns": columns}, {"code": "other", "columns": {"day": "integer"}}]
    space = make_space({"timezone": "Europe/Berlin", "datasets": datasets})
    _, no_rows, unfit = close(space, "month", day="2026-11")
    assert (no_rows[:13], unfit[:30]) == ("No stored row", "other.day has the type integer")
    close(space, "entities", at="2026-12-01", entity=["7", "8"])
    for row, lock in [("2026-11-30,,", "month"), (",2026-11-30T23:30:00Z,8", "entities")]:
        with pytest.raises(ClosedRows, match=lock):
            load(space, tmp_path, "t", f"day,at,entity\n{row}\n")
    load(space, tmp_path, "t", "day,at,entity\n2026-12-01,2026-11-30T22:30:00Z,8\n,2026-11-30T23:30:00Z,9\n")
    for message, request in {
        "Did you mean day": {"dya": "2026"},
        "has the type date": {"day": "2026-13", "datasets": ["t"]},
        "no dataset missing": {"day": "2026", "datasets": ["missing"]},
        "other has no column entity": {"entity": "1", "datasets": ["other"]},
        "already": {"name": "month", "day": "2025"},
        "needs a condition": {},
    }.items():
        with pytest.raises(Refusal, match=message):
            close(space, **request)


def test_a_lock_does_not_begin_or_end_halfway_through_a_run(shared):
    def give_up(reason):
        raise Refusal(reason)

    system, workspace = User.system(), shared.workspace
    with taking_turn(workspace, "the close", Resources.of(writes=[Resource(shared.code, "j", "budget")])):
        with pytest.raises(Refusal, match="Waits for the close"):
            lock_rows(system, workspace, "prod", "december", {"period": ["dec"]}, "Audited", on_wait=give_up)
        with pytest.raises(Refusal, match="Waits for the close"):
            unlock_rows(system, find_lock(workspace, "prod", NAME), "Late", give_up)
    assert [lock.name for lock in workspace.row_locks.filter(reopened_at=None)] == [NAME]


def test_a_start_restores_the_guards(space):
    with connect_as_owner() as owner:
        owner.execute("delete from tierflow.closing_queries where schema = %s", [space.code])
        owner.execute(f'drop trigger closed_insert on {space.code}."j$actual"')
    install()
    assert NAME in write(space, {"insert": ROWS}).fail()["error"]


def test_each_environment_has_its_own_locks(make_space):
    space = make_space({"mode": "dev_prod", "datasets": [{"code": "j", "columns": COLUMNS}]})
    publish(User.system(), space.define({"target": "j", "operations": [{"insert": ROWS}]}).dtp())
    admin = Caller(Cast(space.workspace).admin)
    admin.post(
        f"workspaces/{space.code}/locks", {"name": "a", "where": {"period": ["nov"]}, "reason": "x", "env": "prod"}
    )
    assert "lock a" in space.fail(environment="prod")["error"]
    space.run()
    assert "nothing in production" in close(space, environment="dev", period="dec")[1]
    with pytest.raises(ClosedRows, match=NAME):
        copy_to_development(User.system(), space.workspace, ["j"])


def test_publishing_keeps_production_s_closed_rows(make_space):
    space = make_space({"mode": "dev_prod", "datasets": [{"code": "j", "columns": COLUMNS}]})
    publish(User.system(), space.define({"target": "j", "operations": [{"insert": ROWS}]}).dtp())
    space.run(environment="prod")
    close(space, period="nov")
    space.update({"datasets": [{"code": "j", "columns": COLUMNS | {"amount": "integer"}}]})
    with pytest.raises(ClosedRows, match=NAME):
        publish(User.system(), space.dtp(), consent=Consent(True, True))
    assert space.dtp().live_version.number == 1


def test_an_admin_reopens_and_closes_again_in_the_browser(space, page):
    Cast(space.workspace).sign_in(page, "admin")
    page.goto(reverse("dataset_locks", args=[space.code]))
    page.get_by_role("button", name="Reopen").click()
    page.get_by_label("Reason").fill("Late invoice")
    page.get_by_role("dialog").get_by_role("button", name="Reopen").click()
    page.get_by_role("button", name="Close again").click()
    page.get_by_label("Reason").fill("Corrected")
    page.get_by_role("button", name="Close rows").click()
    expect(page.locator("tbody tr")).to_contain_text(["Corrected", "Late invoice"])
    assert_accessible(page)
    assert find_lock(space.workspace, "prod", NAME).where == {"period": ["nov"]}
