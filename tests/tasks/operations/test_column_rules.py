"""The rules of columns hold for every writer."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tasks.production.publishing import publish
from tasks.renaming.renames import Rename, rename
from tests.cast import Cast
from tests.installation import wait_for
from tests.tasks.api.calling import Caller
from tests.tasks.large.test_one_day import ALL_DAYS, replacing
from tests.workspaces.history.ledger import Ledger
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import delete_dataset
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.warehouse.connections import connect_as_owner

ACCOUNTS = {"code": "accounts", "columns": {"code": "text"}, "key": ["code"]}
COLUMNS = {
    "account": {"type": "text", "required": True, "references": "accounts.code"},
    "side": {"type": "text", "values": ["debit", "credit"]},
}
POSTINGS = {"code": "postings", "columns": COLUMNS}
FILL = {"code": "B", "target": "accounts", "operations": [{"insert": "select unnest(array['a', 'b']) as code"}]}


def script(target, sql, **more):
    return {"target": target, "operations": [{"sql": sql}], **more}


def ruled(make_space, **postings):
    space = make_space({"datasets": [ACCOUNTS, POSTINGS | postings]})
    post = {"target": "postings", "operations": [{"insert": "select 'a' as account"}]}
    post |= {"typology": "actual"} if "typologies" in postings else {}
    # A's rule makes it a reader of what B writes.
    assert space.define(post, FILL, order="data_flow").run().ran_in_order("B", "A")
    return space


def test_an_activity_commits_only_if_the_rules_hold_at_its_end(make_space):
    space = ruled(make_space)
    for target, sql, problem in [
        ("postings", "insert into postings values (null), (null)", "account of postings is required. 2 rows would"),
        ("postings", "update postings set side = 'left'", "one of debit, credit. 1 row would"),
        ("postings", "update postings set account = 'x'", "The values include 'x'."),
        ("accounts", "delete from accounts", "The values include 'a'."),
        ("accounts", "update accounts set code = upper(code)", "The values include 'a'."),
        ("accounts", "truncate accounts", "The values include 'a'."),
    ]:
        assert problem in space.define(script(target, sql)).fail()["error"]
    assert "The values include 'a'." in space.fail(trigger="debug")["error"]

    mended = "insert into postings values (null, 'x'); update postings set account = 'b', side = null where side = 'x'"
    space.define(
        script("postings", mended),
        script("accounts", "delete from accounts; insert into accounts values ('a'), ('b')", code="B", level=2),
    ).run()
    assert space.rows("select * from postings order by 1") == [("a", None), ("b", None)]


def test_a_change_of_datasets_cannot_break_a_rule(make_space):
    space = ruled(make_space, typologies=["actual"], partition_by="account")
    for dataset, problem in [
        (
            POSTINGS | {"columns": COLUMNS | {"side": {"type": "text", "required": True}}},
            "side of postings is required",
        ),
        (POSTINGS | {"columns": COLUMNS | {"n": {"type": "integer", "values": ["x"]}}}, "must fit its type"),
        (POSTINGS | {"columns": COLUMNS | {"n": {"type": "integer", "references": "accounts.code"}}}, "same type"),
        (
            POSTINGS | {"columns": COLUMNS | {"n": {"type": "text", "references": "nope.code"}}},
            "nope must be a dataset",
        ),
        (ACCOUNTS | {"columns": {"id": "text"}, "key": []}, "accounts would have no column code"),
    ]:
        with pytest.raises(Refusal, match=problem):
            space.update({"datasets": [dataset]}, allow_data_loss=True)
    wrong = {"target": "postings", "typology": "actual", "operations": [{"insert": "select 'x' as account"}]}
    # Reordering the columns rebuilds the table.
    space.update({"datasets": [POSTINGS | {"columns": dict(reversed(COLUMNS.items()))}]})
    assert "The values include 'x'." in space.define(wrong).fail()["error"]
    with pytest.raises(Refusal, match="references accounts"), changing(space.workspace, None, ["accounts"]) as change:
        delete_dataset(change, User.system(), space.workspace.datasets.get(code="accounts"), True)

    space.update({"datasets": [POSTINGS | {"columns": {"side": "text", "account": "text"}}]})
    space.run()


def test_the_form_shows_and_changes_rules(make_space):
    space = ruled(make_space)
    dataset, editor = space.workspace.datasets.get(code="postings"), Cast(space.workspace).client("editor")
    page, names = f"/datasets/{dataset.pk}/edit/", ["account", "side"]
    rows = {"row": [0, 1], "source": names, "name": names, "type": ["text"] * 2, "digits": ["", ""], "revision": 1}
    rules = {"required": ["", ""], "values": ["a\r\nb", ""], "references": ["", ""]}

    assert 'value="accounts.code"' in editor.get(page).text
    assert "side of postings is required" in editor.post(page, rows | rules | {"required": ["", "yes"]}).text
    editor.post(page, rows | rules)

    dataset.refresh_from_db()
    assert dataset.column_properties == {"account": {"values": ["a", "b"]}}


def test_two_writers_cannot_break_a_reference_between_them(make_space):
    space = ruled(make_space)
    with connect_as_owner() as adding, connect_as_owner() as removing, ThreadPoolExecutor() as pool:
        adding.execute(f"begin; insert into {space.code}.postings values ('b'); set constraints all immediate")
        removal = pool.submit(removing.execute, f"delete from {space.code}.accounts where code = 'b'")
        wait_for(lambda: adding.execute("select pg_blocking_pids(%s)", [removing.info.backend_pid]).fetchone()[0])
        adding.execute("commit")
        with pytest.raises(psycopg.Error, match="must have values from"):
            removal.result()


def test_publishing_takes_the_referenced_dataset_along(make_space):
    space = make_space({"mode": "dev_prod", "datasets": [ACCOUNTS, POSTINGS]})
    publish(
        User.system(), space.define({"target": "postings", "operations": [{"insert": "select 'x' as account"}]}).dtp()
    )

    assert "The values include 'x'." in space.fail(environment="prod")["error"]


def test_an_activity_on_another_engine_and_an_edit_are_bound_too(make_space):
    space = ruled(make_space)
    space.define({"target": "postings", "engine": "duckdb", "operations": [{"insert": "select 'x' as account"}]})
    accounts, editor = space.workspace.datasets.get(code="accounts"), Caller(Cast(space.workspace).editor)

    assert "The values include 'x'." in space.fail()["error"]
    answer = editor.send(
        "POST", f"datasets/{accounts.pk}/edits", {"rows": [{"before": {"code": "a"}}], "comment": "Old"}
    )
    assert (answer.status_code, "must have values from" in answer.text) == (400, True)


def test_an_undo_is_bound_by_todays_rules_and_a_deleted_dataset_comes_back_with_its_own(installation):
    space = Ledger()
    parent, child = space.new(key=["id"]), space.new()
    space.load(parent, "1,1")
    space.load(child, "9,")
    space.load(parent, "1,1 2,2")
    space.load(child, "2,5")
    rules = {"id": {"type": "integer", "references": f"{parent}.id"}, "amount": {"type": "numeric", "required": True}}
    space.change(child, columns=rules)
    for code, problem in ((child, "would break this rule"), (parent, "values include '2'")):
        with pytest.raises(Refusal, match=problem):
            space.undo(code)

    space.delete(child)
    space.undo(child)
    with pytest.raises(Refusal, match="values include '3'"):
        space.load(child, "3,1")
    space.delete(child)
    rename(User.system(), space.workspace, Rename("dataset", parent, "other"))
    assert f"no longer references {parent}.id" in space.undo(child)
    assert (space.rows(f"table {child}"), space.dataset(child).rules) == ([(2, 5)], {"amount": {"required": True}})


def test_rules_hold_in_new_partitions_and_in_a_debug_runs_slice(make_space):
    columns = {"id": "integer", "day": "date", "entity": {"type": "text", "references": "accounts.code"}}
    gl = {"code": "gl", "columns": columns | {"remark": {"type": "text", "required": True}}, "partition_by": "day"}
    space = make_space({"datasets": [ACCOUNTS, gl]})
    entities = FILL | {"operations": [{"insert": "select 'E' || n as code from generate_series(0, 2) n"}]}
    space.define(entities, {"target": "gl", "operations": [{"insert": ALL_DAYS}]}, order="data_flow").run()

    space.define(replacing("2026-02-01", -9))
    for trigger in ("manual", "debug"):
        assert "remark of gl is required. 2 rows" in space.fail(trigger=trigger)["error"]
    for sql in ("update gl set entity = 'x'", "update gl set remark = null"):
        space.define(script("gl", f"{sql} where day = '2026-03-01'", slice="day = '2026-03-01'"))
        for trigger in ("manual", "debug"):
            assert "100 rows would break" in space.fail(trigger=trigger)["error"]
    assert (
        "values include 'E1'"
        in space.define(script("accounts", "delete from accounts where code = 'E1'")).fail()["error"]
    )
