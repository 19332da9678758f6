"""Going back to an earlier version, and publishing a DTP that others call."""

from contextlib import ExitStack
from datetime import date
from importlib import import_module

import pytest
from django.apps import apps
from django.urls import reverse
from playwright.sync_api import expect

from tasks.models import Version
from tasks.production.backfills import BackfillRequest, start_backfill
from tasks.production.publishing import Breaking, Consent, RunsAreQueued, go_back, next_release
from tests.cast import Cast, assert_accessible
from tests.tasks.production.conftest import logged, note
from tests.tasks.production.test_publish import published, reshape
from workspaces.errors import Refusal
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import User


def back(version, **consent):
    return go_back(User.system(), version, Consent(**consent))


def ledger(shop, column, amount, others=None, **consent):
    """Publishes and runs a version that posts the amount and logs the total."""
    reshape(shop, "ledger", columns={column: "integer", **(others or {})})
    post = {"target": "ledger", "operations": [{"insert": f'select {amount} as "{column}"'}]}
    shop.define(post, note(f"""' || (select sum("{column}") from ledger) || '""", code="B", level=2))
    version = published(shop, **consent)
    shop.run(environment="prod")
    return version


def total(shop):
    shop.run(environment="prod")
    return logged(shop, environment="prod")[-1]


def busy(shop):
    return taking_turn(shop.workspace, "a load", Resources.of(writes=[Resource(shop.code)]))


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_renames_are_undone_and_done_again(shop, is_upgraded):
    first = ledger(shop, "amount", 100)
    second = ledger(shop, "due to us", 7, renames={"ledger": {"amount": "due to us"}})
    third = ledger(shop, "net", 1, renames={"ledger": {"due to us": "net"}})
    if is_upgraded:
        Version.objects.filter(dtp=shop.dtp()).update(column_changes={})
        import_module("tasks.migrations.0003_upstream_runs_and_column_changes").read_audit_log(apps, None)
    for version, expected in ((first, "208"), (third, "209"), (second, "216"), (first, "316")):
        back(version)
        assert total(shop) == expected


def test_a_rename_by_another_dtp_is_undone_and_that_dtp_is_named(shop):
    first = ledger(shop, "amount", 100)
    published(shop.define({}))
    reshape(shop, "ledger", columns={"net": "integer"})
    published(shop.define({"target": "ledger"}, dtp="other"), "other", renames={"ledger": {"amount": "net"}})
    with pytest.raises(Breaking, match="other uses ledger, which loses the column net"):
        back(first)
    back(first, breaking=True)
    assert total(shop) == "200"


def test_it_is_refused_where_another_column_has_taken_the_name(shop):
    first = ledger(shop, "amount", 100)
    ledger(shop, "net", 7, renames={"ledger": {"amount": "net"}})
    ledger(shop, "net", 1, {"amount": "integer"})
    with pytest.raises(Refusal, match="another column is called amount now"):
        back(first, breaking=True)


def test_a_column_that_it_reads_and_that_comes_back_empty_needs_a_confirmation(shop):
    first = ledger(shop, "amount", 100)
    ledger(shop, "net", 7, data_loss=True)
    with pytest.raises(Breaking, match="has lost the values of amount"):
        back(first)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [({"day": "text", "more": "text"}, r"gets the column more, and it selects \*"), ({"day": "date"}, "day as date")],
)
def test_the_restored_version_is_checked_as_any_other(shop, columns, cause):
    first = published(shop.define({"target": "broken", "operations": [{"insert": "select * from broken"}]}))
    reshape(shop, "broken", columns=columns)
    published(shop.define({"target": "broken"}))
    with pytest.raises(Breaking, match=f"Version 1 uses broken, which .*{cause}"):
        back(first)


@pytest.mark.parametrize(("choice", "expected"), [("move", ["good"] * 3), ("cancel", [])])
def test_queued_runs_are_moved_or_cancelled_and_none_starts_while_it_waits_for_its_turn(shop, choice, expected):
    first = published(shop.define(note("good")))
    reshape(shop, columns={"n": "integer", "w": "text"})
    shop.define({"target": "log", "operations": [{"insert": "select 0 as n, 'bad' as w"}]})
    published(shop, renames={"log": {"v": "w"}})
    with ExitStack() as load:
        load.enter_context(busy(shop))
        shop.launch(environment="prod")
        start_backfill(
            User.system(), shop.dtp(), BackfillRequest(date(2026, 3, 1), date(2026, 3, 2), environment="prod")
        )
        with pytest.raises(RunsAreQueued, match="3 queued runs"):
            back(first)
        release = go_back(User.system(), first, Consent(queued_runs=choice), lambda _: load.close())
    runs = list(shop.workspace.runs.order_by("pk"))
    assert release.settled == [run.pk for run in runs]
    assert {shop.wait(run)["state"] for run in runs} == {"succeeded" if expected else "cancelled"}
    assert logged(shop, environment="prod") == expected


def test_runs_continue_if_going_back_is_aborted_and_one_that_does_not_fit_is_not_moved(shop):
    def give_up(reason):
        raise Refusal(reason)

    first = published(shop.define(note()))
    reshape(shop, columns={"n": "integer", "w": "text"})
    published(shop.define({"code": "new", "target": "log"}), renames={"log": {"v": "w"}})
    with busy(shop):
        run = shop.launch(environment="prod", only=["new"])
        with pytest.raises(Refusal, match=f"Run {run.pk} cannot move. That version lacks new"):
            back(first, queued_runs="move")
        with pytest.raises(Refusal, match="Waits for a load"):
            go_back(User.system(), first, Consent(queued_runs="cancel"), give_up)
    assert (shop.wait(run)["state"], shop.dtp().live_version.number) == ("succeeded", 2)


def test_callers_are_named_and_get_only_the_called_code(shop, installation):
    shop.define(note("one"), dtp="inner").define({"call": {"dtp": "inner"}}, dtp="middle")
    published(shop.define({"call": {"dtp": "middle"}}))
    first = published(shop, "inner")
    shop.define(note("two"), dtp="inner").define({"call": {"dtp": "middle"}}, note("unreviewed", code="B"))
    assert "still run other code of inner: main" in installation.cli("publish", shop.code, "inner").stdout
    assert total(shop) == "one"
    assert "Published its callers: main" in installation.cli("publish", shop.code, "inner", "--with-callers").stdout
    assert (total(shop), next_release(shop.dtp("inner")).callers) == ("two", [])
    back(first, callers=True)
    total(shop)
    assert logged(shop, environment="prod") == ["one", "two", "one"]


def test_a_caller_that_passes_a_removed_parameter_is_not_published(shop):
    shop.define({}, dtp="inner", parameters={"region": {"default": "north"}})
    published(shop.define({"call": {"dtp": "inner", "parameters": {"region": "south"}}}))
    shop.define({"call": {"dtp": "inner"}}).define({}, dtp="inner")
    with pytest.raises(Refusal, match="main/A passes region, which inner does not have"):
        published(shop, "inner", callers=True)


def test_the_page_asks_about_callers_and_queued_runs(shop, page):
    first = published(shop.define(note("one"), dtp="inner"), "inner")
    published(shop.define(note("two"), dtp="inner"), "inner")
    published(shop.define({"call": {"dtp": "inner"}}))
    Cast(shop.workspace).sign_in(page, "admin")
    with busy(shop):
        runs = [shop.launch(dtp, environment="prod") for dtp in ("inner", "main")]
        page.goto(reverse("version_go_back", args=[first.pk]))
        page.get_by_label("Publish these callers too").check()
        page.get_by_role("button", name="Go back in production").click()
        expect(page.get_by_text("Choose what happens to the queued runs.")).to_be_visible()
        assert_accessible(page)
        page.get_by_label("Move them to the restored version").check()
        page.get_by_role("button", name="Go back in production").click()
        expect(page.get_by_text("Published its callers: main. Queued runs moved: 2.")).to_be_visible()
    assert [shop.wait(run).run.version for run in runs] == [1, 2]
    assert logged(shop, environment="prod") == ["one", "one"]
