"""Renames where they meet queued runs, resuming, crashes, history, publishing and the dataset form."""

import re
from datetime import date

import pytest
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from tasks.models import Schedule, Step
from tasks.production.backfills import BackfillRequest, start_backfill
from tasks.production.copying import copy_to_development
from tasks.production.publishing import publish
from tasks.renaming.renames import Rename, rename, rename_within
from tasks.runs.resuming import resume
from tests.cast import Cast
from tests.installation import wait_for
from tests.tasks.api.calling import Caller
from tests.tasks.production.test_schedules import in_threads
from tests.tasks.production.test_triggers import settled
from tests.workspaces.history.ledger import load_rows
from workspaces.datasets.changes import changing
from workspaces.datasets.history.as_of import query_as_of
from workspaces.datasets.history.log import list_changes
from workspaces.datasets.history.undoing import undo
from workspaces.datasets.row_locks import lock_rows
from workspaces.errors import Refusal
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import User
from workspaces.warehouse.closed_rows import ClosedRows, explaining_closed_rows
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.install import repair_workspace
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import first_rows
from workspaces.warehouse.table_renames import rename_tables

BOOKS = """
datasets:
  - {code: ledger, columns: {id: {type: int, required: true}, amount: int}, key: [id], history: 9}
  - {code: notes, columns: {entry: {type: int, references: ledger.id}}}
  - {code: large, view: select amount from ledger where amount > 1, columns: {amount: {description: In euros}}}
  - {code: totals}
dtps:
  - code: main
    parameters: {amount: {default: "5", type: number}}
    activities:
      - code: post
        target: ledger
        operations: [{insert: "select count(*) as id, ${amount} as amount from ledger"}]
      - code: sum
        level: 2
        target: totals
        empty: true
        operations: [{insert: "select 100 / sum(amount) as share from ledger"}]
"""


def do(space, *wanted, actor=None):
    return rename(actor or User.system(), space.workspace, Rename(*wanted))


def test_queued_runs_follow_a_rename_and_keep_their_order(make_space):
    space, system = make_space(BOOKS), User.system()
    days, codes = BackfillRequest(date(2026, 1, 1), date(2026, 1, 2)), ["ledger", "journal", "large"]

    def launch():
        runs = [space.launch(date=f"2026-03-0{day}", parameters={"amount": str(day)}) for day in (9, 8)]
        return [*runs, *start_backfill(system, space.dtp(), days).runs.order_by("pk")]

    # Another thread has its own connection, so its runs are stored while the rename has its turn.
    with changing(space.workspace, None, codes) as change:
        [runs] = in_threads(launch)
        wait_for(lambda: runs[0].steps.filter(state=Step.State.WAITING).exists(), what="the first run's plan")
        rename_within(change, system, space.workspace, Rename("column", "ledger.amount", "net"))
        rename_within(change, system, space.workspace, Rename("dataset", "ledger", "journal"))

    assert [space.wait(run)["state"] for run in runs] == ["succeeded"] * 4
    assert space.column("select net from journal order by id") == [9, 8, 5, 5]

    def rename_behind_an_edit():
        with changing(space.workspace, None, codes) as change:
            runs[:] = in_threads(space.launch)
            in_threads(lambda: space.define({"reads": ["journal"]}))
            rename_within(change, system, space.workspace, Rename("dataset", "journal", "ledger"))

    with pytest.raises(Refusal, match="is queued with earlier code that uses journal"):
        rename_behind_an_edit()
    assert space.wait(runs[0])["state"] == "succeeded"


def test_a_failed_run_resumes_only_with_the_new_name(make_space):
    space = make_space(BOOKS)
    run = space.fail(parameters={"amount": "0"}).run
    do(space, "dataset", "ledger", "journal")
    space.update({"datasets": [{"code": "ledger", "columns": {"amount": "int"}}]})
    with pytest.raises(Refusal, match="uses ledger, which has been renamed to journal"):
        resume(User.system(), run)
    load_rows(space.workspace, "prod", "journal", "id,amount\n7,4\n", append=True)
    with pytest.raises(Refusal, match="Rerun from post"):
        resume(User.system(), run, current=True)


def test_a_crash_between_the_commits_of_a_rename_is_taken_back(make_space):
    space = make_space(BOOKS)
    space.run()
    with transaction.atomic(), connect_as_owner() as owner:
        with owner.transaction():
            rename_tables(owner, Site.of(space.workspace, "prod"), "ledger", "journal", None)
        transaction.set_rollback(True)

    assert space.update(BOOKS).changes == []
    assert space.column("table large") == [5]
    assert len(list_changes(space.workspace.datasets.get(code="ledger"), 9)) == 2
    with pytest.raises(ClosedRows, match=r"must have values from ledger\.id"):
        load_rows(space.workspace, "prod", "notes", "entry\n8\n")


def test_closed_rows_stay_closed_after_a_crash_in_the_rename_of_their_column(make_space, monkeypatch):
    space = make_space(BOOKS)
    space.run()
    lock_rows(User.system(), space.workspace, "prod", "five", {"amount": ["5"]}, "Audited")

    def assert_closed():
        with connect_as_owner() as owner:
            repair_workspace(owner, space.workspace)
            with pytest.raises(ClosedRows), explaining_closed_rows():
                owner.execute(f"delete from {space.code}.ledger")

    with monkeypatch.context() as patch:
        # This is a change's last step before its two commits.
        patch.setattr(transaction.get_connection(), "check_constraints", lambda: transaction.set_rollback(True))
        do(space, "column", "ledger.amount", "net")
    assert space.column("select net from ledger") == [5]
    assert "amount" in space.workspace.datasets.get(code="ledger").columns
    assert_closed()
    do(space, "column", "ledger.amount", "net")
    assert_closed()
    assert space.column("select amount from large") == [5]


def test_triggers_and_schedules_go_on_without_starting_for_a_rename(make_space):
    space = make_space(BOOKS)
    space.define({"reads": ["ledger"]}, dtp="watch", triggers=[{"dataset": "ledger"}], schedule={"cron": "0 0 29 2 *"})
    schedule = Schedule.objects.filter(dtp=space.dtp("watch")).values()
    space.run()
    before = list(schedule.all())
    assert len(settled(space, "watch")) == 1
    do(space, "column", "ledger.id", "number")
    do(space, "dataset", "ledger", "journal")
    do(space, "dtp", "watch", "follow")
    assert len(settled(space, "follow")) == 1 and list(schedule.all()) == before
    space.run()
    assert [run.state for run in settled(space, "follow")] == ["succeeded"] * 2


def test_production_follows_with_four_eyes_its_locks_and_its_queued_runs(make_space):
    space = make_space(f"mode: dev_prod\nfour_eyes: true{BOOKS}")
    cast = Cast(space.workspace)
    publish(cast.root, space.dtp())
    space.run(environment="prod")
    lock_rows(cast.root, space.workspace, "prod", "first", {"id": ["0"]}, "Audited")
    do(space, "column", "ledger.id", "number", actor=cast.admin)
    do(space, "dataset", "ledger", "journal", actor=cast.editor)
    copy_to_development(cast.editor, space.workspace, ["journal"])
    assert space.rows("select number, amount from journal") == [(0, 5)]
    with pytest.raises(Refusal, match="another admin must"):
        publish(cast.admin, space.dtp())

    launched = []
    blocking = taking_turn(space.workspace, "a test", Resources.of(writes=[Resource(space.code, "ledger")]))
    blocking.__enter__()

    def launch_behind(reason):
        if not launched:
            launched.append(space.launch(environment="prod"))
            blocking.__exit__(None, None, None)

    assert publish(cast.root, space.dtp(), on_wait=launch_behind)[1].settled == [launched[0].pk]
    assert space.wait(launched[0])["state"] == "succeeded"
    assert space.column("select number from journal order by 1", environment="prod") == [0, 1]
    with pytest.raises(ClosedRows, match="lock first"):
        load_rows(space.workspace, "prod", "journal", "number,amount\n1,5\n")


def test_the_form_the_api_and_an_undo_rewrite_code_too(make_space):
    space = make_space(BOOKS)
    space.run()
    cast, ledger, before = Cast(space.workspace), space.workspace.datasets.get(code="ledger"), timezone.now()
    editor, url = cast.client("editor"), reverse("dataset_edit", args=[ledger.pk])
    rows = {"row": [0, 1, 2], "source": ["id", "amount", ""], "name": ["serial", "id", "note"], "digits": [""] * 3}
    form = rows | {"type": ["integer", "integer", "text"], "key": [0], "history": 9, "revision": ledger.revision}

    shown = editor.post(url, form)
    assert shown.status_code == 409 and "Rewritten: main/post" in shown.text
    seen = re.search('name="effects_seen" value="([^"]*)"', shown.text)[1]
    assert editor.post(url, form | {"effects_seen": seen}).status_code == 302
    space.run()
    assert space.rows("select serial, id from ledger order by 1") == [(0, 5), (1, 5)]
    assert space.workspace.datasets.get(code="notes").rules == {"entry": {"references": "ledger.serial"}}
    site = Site.of(space.workspace, "prod")
    assert first_rows(site, query_as_of(site, "select id, amount from ledger", before), 9).rows == [("0", "5")]
    changes = list_changes(ledger, 9)
    assert [change.kind for change in changes] == ["activity", "columns", "activity", "create"]

    assert "Followed the column amount in" in undo(cast.editor, space.workspace, "prod", "ledger", changes[2].id)
    space.run()
    assert (space.rows("table ledger order by 1"), space.column("table totals")) == ([(0, 5), (1, 5)], [10])

    ledger.refresh_from_db()
    definition = {"code": "ledger", "columns": {"id": "int", "net": "int"}}
    edit, caller = (
        {"definition": definition, "renames": {"amount": "net"}, "revision": ledger.revision},
        Caller(cast.editor),
    )
    review = caller.send("POST", f"datasets/{ledger.pk}/review", edit).json()
    assert review["columns"] == ["amount"] and "totals.share is made from" in " ".join(review["effects"])
    assert [each["place"] for each in review["edits"]] == ["view large", "main/post", "main/sum"]
    assert caller.send("PUT", f"datasets/{ledger.pk}", edit).status_code == 200
    space.run()

    do(space, "column", "large.amount", "euros")
    assert space.workspace.datasets.get(code="large").column_descriptions == {"euros": "In euros"}
