"""An export holds the rows that the grid shows, in the grid's order."""

from pathlib import Path

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tests.cast import assert_accessible
from tests.tasks.api.calling import Caller, content_of

CHOSEN = ["3,30,actual", "2,20,budget"]


@pytest.fixture(scope="module")
def dataset(store):
    code = store.dataset({"id": "integer", "amount": "numeric"}, key=["id"], typologies=["actual", "budget"])
    store.sql(f"insert into {code} values (2, 20, 'budget'), (3, 30, 'actual'), (1, 5, 'actual')")
    return store.workspace.datasets.get(code=code)


def lines(content):
    return content.decode("utf-8-sig").replace('"', "").splitlines()[1:]


def test_in_the_browser(store, dataset, page):
    store.cast.sign_in(page, "viewer").goto(reverse("dataset_detail", args=[dataset.pk]) + "?sort=amount&order=desc")
    page.get_by_label("Column", exact=True).select_option("amount")
    page.get_by_label("Comparison").select_option("at least")
    page.get_by_label("Value").fill("10")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_role("button", name="Export").click()
    expect(page.get_by_text("The rows where amount is at least 10, sorted by amount (descending).")).to_be_visible()
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert lines(Path(download.value.path()).read_bytes()) == CHOSEN


def test_through_the_api(store, dataset):
    api, path = Caller(store.cast.viewer), f"datasets/{dataset.pk}"
    choice = "column=amount&test=at+least&value=10&sort=amount&descending=true"
    assert lines(content_of(api.send("GET", f"{path}/export?{choice}"))) == CHOSEN
    assert lines(content_of(api.send("GET", f"{path}/export?{choice}&typology=budget"))) == CHOSEN[1:]
    assert list(map(",".join, api.get(f"{path}/rows?{choice}")["rows"])) == CHOSEN
    assert [line[0] for line in lines(content_of(api.send("GET", f"{path}/export")))] == ["1", "2", "3"]
    assert "needs a value" in api.refused(400, "GET", f"{path}/export?column=amount&test=is")["error"]
    assert "one of these tests" in api.refused(400, "GET", f"{path}/export?column=amount&value=5")["error"]


def test_with_the_command(store, dataset, installation, tmp_path):
    path = tmp_path / "out.csv"
    choice = ["--column", "amount", "--test", "at least", "--value", "10", "--sort", "amount", "--descending"]
    assert "Wrote 2 rows" in installation.cli("dump", store.code, dataset.code, path, *choice).stdout
    assert lines(path.read_bytes()) == CHOSEN
    assert installation.cli("dump", store.code, "--sql", "select 1", path, *choice).returncode == 2
