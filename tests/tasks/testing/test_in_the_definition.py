"""Tests follow renames, change no snapshot, and stand before publishing."""

import pytest

from tasks.definition.activities import save_activity
from tasks.definition.freezing import freeze
from tasks.documents.errors import Conflict
from tasks.production.publishing import Consent, publish
from tasks.production.release_tests import FailedTests
from tasks.renaming.renames import Rename, rename
from tasks.schema.dtp_tests import DtpTestSpec
from tasks.testing.running import finished, start_tests, stop_tests
from tasks.testing.saving import replace_test, revision_of, stored_test
from tests.cast import Cast
from tests.tasks.testing.running import problems_of, results_of
from workspaces.errors import Forbidden
from workspaces.models import AuditEvent, User

BODY = """
datasets:
  - {code: orders, columns: {amount: numeric}}
  - {code: total, columns: {amount: numeric}}
dtps:
  - code: called
    activities:
      - code: load
        target: orders
        outputs: {n: {}}
        loadings: [{file: more, columns: {amount: value}}]
        operations: [{sql: "select setv('n', count(*)) from orders"}]
    tests: [{code: own, only: [load], sources: [{activity: load, rows: [{value: 1}]}], expect_outputs: {load: {n: 1}}}]
  - code: main
    activities:
      - {code: call, call: {dtp: called}}
      - code: sum
        level: 2
        target: total
        update_reporting: true
        operations: [{insert: select sum(amount) as amount from orders}]
    tests:
      - code: sums
        given: {orders: [{amount: 10}]}
        sources: [{activity: called/load, rows: [{value: -3}]}]
        expect: {total: [{amount: 7}], $WS_reporting.total: [{amount: 7}]}
        expect_outputs: {called/load: {n: 2}}
"""


def change_test(actor, dtp, code, **keys):
    stored = stored_test(dtp, code)
    replace_test(actor, dtp, code, DtpTestSpec.model_validate(stored | keys), revision_of(stored))


def test_tests_follow_renames(make_space):
    space, system = make_space(BODY), User.system()
    for kind, old, new in (
        ("column", "orders.amount", "net"),
        ("column", "total.amount", "whole"),
        ("dataset", "orders", "sales"),
        ("dataset", "total", "sums"),
        ("dtp", "called", "loader"),
    ):
        rename(system, space.workspace, Rename(kind=kind, old=old, new=new))
    document = space.dtp("loader").activities.get().document | {"code": "fetch", "outputs": {"rows": {}}}
    save_activity(system, space.dtp("loader"), "load", document, None, {"n": "rows"})

    assert stored_test(space.dtp(), "sums")["expect_outputs"] == {"loader/fetch": {"rows": "2"}}
    assert problems_of(results_of(space) | results_of(space, "loader")) == {}


def test_a_failing_test_of_the_dtp_or_of_one_that_it_calls_refuses_publishing(make_space):
    space = make_space(f"mode: dev_prod\nfour_eyes: true\n{BODY}")
    cast, snapshots = Cast(space.workspace), freeze(space.dtp("main"))
    with pytest.raises(Forbidden):
        results_of(space, actor=cast.operator)

    opened = space.dtp("called")
    change_test(cast.editor, opened, "own", expect_outputs={"load": {"n": "5"}})
    with pytest.raises(Conflict):
        change_test(cast.editor, opened, "own", description="Stale")
    assert freeze(space.dtp("main")) == snapshots
    assert space.dtp("called").changes.order_by("number").last().summary == "Changed the test own"
    with pytest.raises(FailedTests, match=r"(?s)1 test did not pass: called/own.*should be 5, but is 1"):
        publish(cast.admin, space.dtp())
    assert not space.dtp().versions.exists()

    change_test(cast.editor, space.dtp("called"), "own", expect_outputs={"load": {"n": "1"}})
    assert publish(cast.admin, space.dtp())[1].passed_tests == 2
    assert AuditEvent.objects.filter(workspace=space.code, action="dtp.test").count() == 1

    def edit(dtp, code, **keys):
        save_activity(cast.editor, space.dtp(dtp), code, space.dtp(dtp).activities.get(code=code).document | keys, None)

    edit("called", "load", loadings=[{"file": "more", "columns": {"amount": "2 * value"}}])
    with pytest.raises(FailedTests, match="1 test did not pass: main/sums"):
        publish(cast.admin, space.dtp("called"), consent=Consent(callers=True))
    edit("main", "sum", retries=1)
    assert publish(cast.admin, space.dtp("called"), consent=Consent(callers=True))[1].passed_tests == 1


def test_a_test_can_be_stopped(space):
    space.define({"operations": [{"sql": "select pg_sleep(600)"}]}, tests=[{"code": "a"}])
    started = start_tests(User.system(), space.dtp())
    space.wait_until_running(started[0].run, "A")
    stop_tests(User.system(), space.dtp())
    assert [each.state for each in finished(started)] == ["cancelled"]
