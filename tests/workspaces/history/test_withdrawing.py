import pytest
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from tests.cast import Cast, assert_accessible
from tests.tasks.api.calling import Caller
from tests.workspaces.history.ledger import Ledger
from workspaces.datasets.browsing import Selection
from workspaces.datasets.withdrawing import withdraw
from workspaces.errors import Refusal
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import User
from workspaces.web.datasets import waiting


def published(ledger, code):
    return ledger.column(f"select id from $WS_reporting.{code} order by id")


def test_a_withdrawal_is_a_change_like_any_other(installation, monkeypatch):
    ledger = Ledger()
    code, cast = ledger.new(typologies=["actual", "plan"]), Cast(ledger.workspace)
    for typology, rows in (("actual", "1,10 2,20"), ("plan", "3,30")):
        ledger.load(code, rows, typology=typology)
        ledger.write(code, "select 1", typology=typology, update_reporting=True)
    api, path, before = Caller(cast.editor), f"datasets/{ledger.dataset(code).pk}/withdraw", timezone.now()
    large = {"column": "amount", "test": "at least", "value": "20"}

    for unclear in ({}, large | {"all": True}, {"test": "is"}, large | {"typology": "other"}):
        api.refused(400, "POST", path, unclear)
    monkeypatch.setattr(waiting, "SECONDS", 0)
    with taking_turn(ledger.workspace, "run 7", Resources.of(reads=[Resource(ledger.site.reporting_schema, code)])):
        page = reverse("dataset_withdraw", args=[ledger.dataset(code).pk])
        assert "Waits for run 7" in cast.client("editor").post(page).text

    api.post(path, large | {"typology": "actual", "comment": "Draft"})
    assert (published(ledger, code), len(ledger.state(code))) == ([1, 3], 3)
    change = ledger.changes(code)[0]
    assert (change.title, change.comment) == ("Withdrawal", "1 published row where amount is at least '20'. Draft")
    assert ledger.latest_rows(code) == [(["2", "20", "actual"], None)]
    assert len(ledger.state(f"{ledger.site.reporting_schema}.{code}", before)) == 3
    assert "nothing was withdrawn" in api.post(path, large | {"typology": "actual"})["changes"][0]
    ledger.undo(code)
    assert published(ledger, code) == [1, 2, 3]

    installation.cli("withdraw", ledger.code, code, "--all", check=True)
    assert published(ledger, code) == []
    ledger.undo(code)
    api.post(path, {"all": True, "typology": "plan"})
    ledger.write(code, "select 1", typology="actual", update_reporting=True)
    ledger.write(code, "select 1", typology="plan", update_reporting=True)
    with pytest.raises(Refusal, match="Nothing was undone"):
        ledger.undo(code)

    lock = {"name": "audited", "where": {"id": ["2"]}, "reason": "Audited"}
    Caller(cast.admin).post(f"workspaces/{ledger.code}/locks", lock)
    with pytest.raises(Refusal, match="audited"):
        withdraw(User.system(), ledger.dataset(code), Selection())
    assert published(ledger, code) == [1, 2, 3]


def test_the_filter_of_the_reporting_layer_chooses_what_is_withdrawn_and_queried(ledger, page):
    code = ledger.new()
    ledger.load(code, "1,900 2,5000 3,10000")
    ledger.write(code, "select 1", update_reporting=True)
    Cast(ledger.workspace).sign_in(page, "editor").goto(reverse("dataset_reporting", args=[ledger.dataset(code).pk]))
    page.get_by_label("Comparison").select_option("at least")
    page.get_by_label("Value").fill("5000")
    expect(page.locator("#results tbody tr")).to_have_count(2)
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator("#dialog")).to_contain_text("the 2 published rows where any column is at least '5000'")
    assert_accessible(page)
    page.locator("#dialog").get_by_role("button", name="Withdraw").click()
    expect(page.get_by_text("Rows withdrawn since")).to_be_visible()
    assert published(ledger, code) == [1]

    page.get_by_role("link", name="Rows", exact=True).click()
    page.get_by_label("Value").fill("900")
    page.get_by_role("link", name="Query").click()
    page.wait_for_selector(".ace_content")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("cell")).to_have_text(["1", "900"])
    page.evaluate("document.querySelector('#console [name=sql]').editor.setValue('select\\nnope')")
    page.get_by_text("Export", exact=True).click()
    page.get_by_role("button", name="Parquet").click()
    expect(page.locator("#results")).to_contain_text("Line 2, column 1")
    expect(page.locator(".ace_error")).to_be_visible()
    assert "/console/?sql=select" in page.url
