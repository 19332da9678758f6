"""Loadings from stores, and placeholders in names and messages."""

import os
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tasks.production.publishing import publish
from tasks.runs.cancelling import cancel
from tasks.uses.published import published_users
from tests.cast import Cast, assert_accessible
from tests.installation import wait_for
from tests.landing import REMOTE
from tests.tasks.api.calling import Caller
from workspaces.errors import Refusal
from workspaces.files.options import ReadOptions
from workspaces.models import User
from workspaces.sources.connections import save_connection
from workspaces.sources.uploads import save_upload

DATASETS = "datasets: [{code: tb, columns: {source_file: text, account: text, amount: numeric}}]"


@pytest.fixture
def space(make_space):
    return make_space(DATASETS)


def define(space, landing, *operations, **loading):
    loadings = [{"connection": landing.name, "path": "in/${entity}*", **loading}]
    parameters = {"entity": {"default": "de"}, "divisor": {"default": "1"}}
    return space.define({"target": "tb", "loadings": loadings, "operations": operations}, parameters=parameters)


def rows(space, **where):
    return [f"{file} {account} {amount}" for file, account, amount in space.rows("table tb order by 1, 2", **where)]


def test_files_of_any_format_and_order_become_one_table(space, make_landing):
    landing = make_landing(space.workspace).put(
        {
            "in/de1.csv": "Bericht\n\nKonto;Saldo;Art;Datum\n0420;1.000,50;1;03/04/2026\nSumme;x;0;\n".encode("cp1252"),
            "in/de2.csv": "art,saldo,konto,extra\n1.5,2.25,430,x\n",
            "in/us.csv": "other\n1\n",
        }
    )
    pq.write_table(pa.table({"konto": ["7"], "saldo": [Decimal("0.1")], "art": [1]}), landing.folder / "in/de3.parquet")
    columns = {"source_file": "source_file", "account": "konto", "amount": "saldo"}
    log = define(space, landing, columns=columns, where="art > 0").run().entry("A")["log"]
    assert rows(space) == ["in/de1.csv 0420 1000.50", "in/de2.csv 430 2.25", "in/de3.parquet 7 0.1"]
    assert "Read in/de2.csv: 1 row, SHA-256 " in log

    for value, problem in {
        "../in/de": "${entity} is '../in/de'",
        "*": "No file in",
        "fr": "Its folder has in/us",
    }.items():
        assert problem in space.fail(parameters={"entity": value})["error"]
    for content, problem in {
        "konto,art\n1,1\n": "in/de4.csv lacks saldo, which in/de1.csv has",
        "konto,saldo,art\n": "in/de4.csv has no rows",
        "konto,saldo,art\n1,one,1\n": "column saldo: 'one' is not a number",
    }.items():
        landing.put({"in/de4.csv": content})
        assert problem in space.fail()["error"]
    assert len(rows(space)) == 3


def test_each_new_file_is_loaded_exactly_once(space, make_landing):
    landing, api = make_landing(space.workspace), Caller(User.system())
    define(space, landing, {"sql": "select 1 / ${divisor}"}, new_only=True, options={"decimal": ","}).run()
    landing.put({"in/de1.csv": "account;amount\n1;1.000\n"})
    space.fail(parameters={"divisor": "0"})
    debug = space.run(trigger="debug")
    assert (rows(space), rows(space, debug_run=debug["id"])) == ([], ["in/de1.csv 1 1000"])
    first = space.run()

    # Neither sending a file again nor new names make it new.
    landing.put({"in/de1.csv": "account;amount\n1;1.000\n", "in/de2.csv": "account;amount\n2;2\n"})
    landing.connection.name = landing.name = f"{landing.name}x"
    save_connection(User.system(), landing.connection, None, [space.workspace])
    loading = {"connection": landing.name, "path": "in/*", "new_only": True}
    space.define({"code": "B", "target": "tb", "loadings": [loading]}).run()
    space.run()
    assert rows(space) == ["in/de1.csv 1 1000", "in/de2.csv 2 2"]

    landing.put({"in/de1.csv": "account;amount\n1;9,999\n"})
    assert f"has changed since run {first['id']} loaded it" in space.fail()["error"]
    files = f"datasets/{space.workspace.datasets.get().pk}/files"
    assert [file["path"] for file in api.items(f"{files}?limit=1")] == ["in/de2.csv", "in/de1.csv"]
    api.refused(400, "POST", f"{files}/forget", {"paths": ["in/de1.csv", "in/none.csv"]})
    api.post(f"{files}/forget", {"paths": ["in/de1.csv"]})

    # A second loading would silently find nothing new.
    landing.put({"in/de1.csv": "account;amount\n1;9\n"})
    for activities in (
        [{"target": "tb", "loadings": [loading, loading]}],
        [{"code": code, "target": "tb", "loadings": [loading]} for code in "AB"],
    ):
        assert "in/de1.csv was just loaded into tb" in space.define(*activities).fail()["error"]
    assert rows(space).count("in/de1.csv 1 9") == 1


def test_a_file_that_is_being_written_is_not_read(space, make_landing):
    landing = make_landing(space.workspace).put({"in/de1.csv": "account,amount\n1,1\n"})
    if not os.major(landing.folder.stat().st_dev):
        pytest.skip("Only a block device tells who writes a file.")
    with (landing.folder / "in/de2.csv").open("w") as file:
        print("account,amount\n2,2", end="", file=file, flush=True)
        assert "in/de2.csv in" in define(space, landing).fail()["error"]
        assert "left for a later run" in define(space, landing, new_only=True).run().entry("A")["warnings"][0]
        print("00", file=file)
    space.run()
    assert rows(space) == ["in/de1.csv 1 1", "in/de2.csv 2 200"]


def test_a_bad_loading_is_refused_when_it_is_saved(space, make_landing):
    landing = make_landing(space.workspace)
    for problem, loading in {
        "not a path within": {"path": "../*"},
        "no connection elsewhere": {"connection": "elsewhere"},
        "is a store": {"path": None, "query": "select 1"},
        "Did you mean decimal": {"options": {"decimals": ","}},
    }.items():
        loading = {key: value for key, value in ({"connection": landing.name, "path": "*"} | loading).items() if value}
        with pytest.raises(Refusal, match=problem):
            space.define({"target": "tb", "loadings": [loading]})


def test_placeholders_work_in_upload_names_and_check_messages(make_space, tmp_path):
    space = make_space(f"mode: dev_prod\n{DATASETS}")
    for entity in ("de", "us"):
        (tmp_path / entity).write_text(f"account,amount\n{entity},1\n")
        save_upload(User.system(), space.workspace, f"tb_{entity}", tmp_path / entity, entity, ReadOptions())
    check = {"check": {"query": "select from tb where account = 'us'", "message": "'${entity}' isn't allowed"}}
    activity = {"target": "tb", "empty": True, "loadings": [{"file": "tb_${entity}"}], "operations": [check]}
    space.define(activity, parameters={"entity": {"default": "de"}}).run()
    assert rows(space) == ["None de 1"]
    assert "'us' isn't allowed" in space.fail(parameters={"entity": "us"})["error"]
    publish(User.system(), space.dtp())
    assert [published_users(space.workspace, upload=name) for name in ("tb_fr", "rates")] == [["main"], []]


def test_a_loading_is_made_in_the_browser_and_its_file_forgotten(space, make_landing, page):
    landing = make_landing(space.workspace).put({"in/de.csv": "Account;Amount\n0420;1.000\n"})
    activity = space.define({"target": "tb"}).dtp().activities.get()
    Cast(space.workspace).sign_in(page, "editor").goto(
        f"{reverse('activity_detail', args=[activity.pk])}?section=loadings"
    )
    page.get_by_text("Add loading").click()
    page.get_by_role("button", name="From a store").click()
    page.get_by_label("Store").select_option(landing.name)
    page.get_by_label("Files", exact=True).fill("in/*.csv")
    page.get_by_label("Only new files").check()
    page.get_by_text("How the files are read").click()
    page.get_by_label("Decimal mark").fill(",")
    page.get_by_role("region", name="Loading 1").get_by_role("button", name="Preview").click()
    expect(page.get_by_role("cell", name="1,000", exact=True)).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Save", exact=True).click()
    wait_for(lambda: space.dtp().activities.get().document.get("loadings"))
    page.reload()
    expect(page.get_by_label("Decimal mark")).to_have_value(",")
    space.run()
    page.goto(reverse("dataset_files", args=[space.workspace.datasets.get().pk]))
    page.get_by_role("button", name="Forget in/de.csv").click()
    page.get_by_role("dialog").get_by_role("button", name="Forget").click()
    expect(page.get_by_role("heading", name="No files")).to_be_visible()


@pytest.mark.parametrize("scheme", REMOTE)
def test_a_failing_server_changes_nothing_and_cancel_does_not_wait_for_it(space, make_landing, scheme):
    landing = make_landing(space.workspace, scheme, "timeout=3600")
    landing.put({"in/de1.csv": "account,amount\n1,1\n", "in/de2.csv": "account,amount\n" + "2,0.5\n" * 100_000})
    define(space, landing, new_only=True)
    relay = landing.server.relay
    for fault in ("refuse", "drop"):
        with relay.failing(fault, after=300_000):
            assert f"The store {landing.name} could not" in space.fail()["error"]
    with relay.failing("hang", after=300_000):
        run = space.launch()
        wait_for(relay.has_struck.is_set)
        cancel(User.system(), run)
        assert space.wait(run)["state"] == "cancelled"
    for _ in range(2):
        space.run()
    assert space.rows("select count(*), sum(amount) from tb") == [(100_001, 50_001)]
