import re
from contextlib import contextmanager
from decimal import Decimal
from io import BytesIO
from pathlib import Path

import psutil
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from playwright.sync_api import expect
from pyarrow.parquet import read_table

from tests.cast import Cast, assert_accessible, unique
from tests.installation import wait_for
from tests.workspaces.datasets.house import House
from tests.workspaces.files.samples import sheets
from workspaces import jobs
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import Arrival, Connection


def send(client, store, content, page="dataset_load", query=""):
    url = reverse(page, args=[store.code]) + query
    url = client.post(url, {"file": SimpleUploadedFile("Some file.csv", content)}).url
    return url, Arrival.objects.filter(pk=re.search(r"\d+", url)[0])


def test_an_analyst_chooses_options_loads_it_and_exports_it(store, page):
    code = unique("d")
    store.cast.sign_in(page, "editor").goto(reverse("dataset_load", args=[store.code]))
    content = "Title;;\nCity;Day;Amount\n<b>Köln</b>;03/04/2026;1.234,50\n".encode("cp1252")
    page.get_by_label("File", exact=True).set_input_files(
        {"name": f"{code}.csv", "mimeType": "text/csv", "buffer": content}
    )
    expect(page.get_by_role("alert").filter(has_text="row 3, column Day")).to_contain_text("“Date order”")
    expect(page.get_by_label("Separator")).to_contain_text("Automatic: Semicolon")
    expect(page.get_by_role("button", name="Create the dataset")).to_be_disabled()
    assert_accessible(page)
    page.get_by_label("Date order").select_option("dmy")
    expect(page.locator("tbody tr").last).to_have_text(re.compile(r"<b>Köln</b>\s*2026-04-03\s*1234.50"))
    page.get_by_role("button", name="Create the dataset").click()
    page.get_by_role("link", name=f"Open {code}").click()
    page.wait_for_url("**/datasets/*/")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert Path(download.value.path()).read_text("utf-8-sig").endswith('"<b>Köln</b>",2026-04-03,1234.50\n')


def test_a_load_shows_what_it_waits_for_and_can_be_cancelled(store):
    code, client = store.dataset({"n": "integer"}), store.cast.client("editor")
    url, arrival = send(client, store, b"n\n1\n", query=f"?dataset={code}")
    choices = {"dataset": code, "action": client.get(url).context["view"].action}
    with taking_turn(store.workspace, "run 7 of daily", Resources.of(reads=[Resource(store.code, code)])):
        client.post(url, choices)
        wait_for(lambda: "Waits for run 7 of daily" in client.get(url).text)
        client.post(reverse("dataset_load_cancel", args=[arrival.get().pk]))
        wait_for(lambda: "nothing was changed" in client.get(url).text)
    assert store.rows(code) == []
    client.post(url, choices)
    wait_for(arrival.filter(state="done", file=None).exists)
    assert store.rows(code) == [(1,)]


def test_the_button_that_creates_never_replaces_rows(store):
    code, client = store.dataset({"n": "integer"}), store.cast.client("editor")
    url, arrival = send(client, store, b"n\n1\n")
    assert f"Load into {code}" in client.post(url, {"dataset": code, "action": "create"}).text
    assert arrival.get().state == "review"
    assert store.cast.client("admin").get(url).status_code == 403


def test_work_that_died_is_noticed(store):
    client = store.cast.client("editor")
    url, arrival = send(client, store, b"n\n1\n")
    arrival.update(state="working")
    assert "The server stopped" in client.get(url).text


def test_a_load_whose_process_is_killed_changes_nothing_and_can_be_repeated(store, installation):
    code, client = store.dataset({"n": "integer"}), store.cast.client("editor")
    url, arrival = send(client, store, b"n\n1\n", query=f"?dataset={code}")
    choices = {"dataset": code, "action": client.get(url).context["view"].action}
    with taking_turn(store.workspace, "run 8 of daily", Resources.of(reads=[Resource(store.code, code)])):
        client.post(url, choices)
        wait_for(lambda: "run 8 of daily" in client.get(url).text)
        psutil.Process(installation.pid("jobs")).kill()
        wait_for(lambda: "The server stopped" in client.get(url).text)
    assert store.rows(code) == []
    client.post(url, choices)
    wait_for(arrival.filter(state="done").exists)
    assert store.rows(code) == [(1,)]


@contextmanager
def paused_jobs(installation):
    service = psutil.Process(installation.pid("jobs"))
    service.suspend()
    try:
        yield
    finally:
        service.resume()


def test_a_queued_load_is_cancelled_at_once_and_never_fills_a_dataset_that_appeared_later(store, installation):
    code, client = unique("d"), store.cast.client("editor")
    url, arrival = send(client, store, b"n\n1\n")
    with paused_jobs(installation):
        client.post(url, {"dataset": code, "action": "create"})
        assert "Waiting for a worker" in client.get(url).text
        client.post(reverse("dataset_load_cancel", args=[arrival.get().pk]))
        assert "nothing was changed" in client.get(url).text
        client.post(url, {"dataset": code, "action": "create"})
        store.load(code, "n\n2\n")
    wait_for(lambda: "in the meantime" in client.get(url).text)
    assert store.rows(code) == [(2,)]


def test_a_lost_message_is_sent_again_and_a_repeated_one_does_nothing(store, monkeypatch):
    code, client = store.dataset({"n": "integer"}), store.cast.client("editor")
    url, arrival = send(client, store, b"n\n1\n", query=f"?dataset={code}")
    monkeypatch.setattr(jobs, "CHANNEL", "nobody_listens")
    client.post(url, {"dataset": code, "write_mode": "append", "action": client.get(url).context["view"].action})
    wait_for(arrival.filter(state="done").exists)
    jobs.perform(f"workspaces.Arrival:{arrival.get().pk}")
    assert (store.rows(code), arrival.get().state) == ([(1,)], "done")


def test_one_workspace_s_waiting_loads_leave_threads_for_other_workspaces(store):
    def append(house, code):
        client = Cast(house.workspace).client("editor")
        url, arrival = send(client, house, b"n\n1\n", query=f"?dataset={code}")
        client.post(url, {"dataset": code, "write_mode": "append", "action": client.get(url).context["view"].action})
        return arrival

    code, other = store.dataset({"n": "integer"}), House()
    other.save("t", {"n": "integer"})
    with taking_turn(store.workspace, "run 9 of daily", Resources.of(reads=[Resource(store.code, code)])):
        arrivals = [append(store, code) for _ in range(5)]
        wait_for(lambda: [each.get().message for each in arrivals].count(jobs.WAITING) == 1)
        wait_for(append(other, "t").filter(state="done").exists)
    wait_for(lambda: len(store.rows(code)) == 5)


def test_production_requires_an_admin(dev_prod):
    url = reverse("dataset_load", args=[dev_prod.code]) + "?env=prod"
    assert [dev_prod.cast.client(role).get(url).status_code for role in ("editor", "admin")] == [403, 200]


def test_an_upload_from_a_chosen_sheet_is_listed_downloaded_and_deleted(store):
    name, client, viewer = unique("u"), store.cast.client("editor"), store.cast.client("viewer")
    content = sheets(One=[["a"], [1]], Two=[["b"], [2]])
    url, arrival = send(client, store, content, "upload_add")
    assert '<option value="Two">' in client.get(url).text
    client.post(url, {"name": name, "sheet": "Two", "type.b": "text", "action": "create"})
    wait_for(arrival.filter(state="done").exists)
    upload = store.workspace.uploads.get(name=name)
    assert upload.versions.get().columns == {"b": "text"}
    assert name in viewer.get(reverse("upload_list", args=[store.code])).text
    assert "sheet Two" in viewer.get(reverse("upload_detail", args=[upload.pk])).text
    assert viewer.get(reverse("upload_download", args=[upload.pk])).getvalue() == content
    assert viewer.post(reverse("upload_delete", args=[upload.pk])).status_code == 403
    client.post(reverse("upload_delete", args=[upload.pk]))
    assert not store.workspace.uploads.filter(name=name)


@pytest.mark.parametrize(("sql", "status", "text"), [("select 7 as n", 200, b"7\r\n"), ("select nope", 422, b"nope")])
def test_a_query_is_downloaded_or_explained(store, sql, status, text):
    response = store.cast.client("viewer").post(
        reverse("dataset_query_export", args=[store.code]), {"sql": sql, "format": "csv"}
    )
    assert (response.status_code, text in response.getvalue()) == (status, True)


def test_a_connection_is_defined_and_tested_and_its_password_never_shown(store, scratch_database):
    root, name, password = store.cast.client("root"), unique("erp"), scratch_database["password"]
    form = {key: scratch_database[key] for key in ("host", "port", "user")}
    form |= {"name": name, "database": "scratch", "sslmode": "prefer", "revision": 1, "workspaces": store.workspace.pk}
    assert store.cast.client("admin").post(reverse("connection_create"), form).status_code == 403
    root.post(reverse("connection_create"), form | {"new_password": password})
    connection = Connection.objects.get(name=name, workspaces=store.workspace)
    edit = reverse("connection_edit", args=[connection.pk])
    assert root.post(edit, form).status_code == 302
    stale = root.post(edit, form | {"new_password": password})
    assert "in the meantime" in stale.text
    assert "works: PostgreSQL" in root.post(reverse("connection_test", args=[connection.pk])).text
    for shown in (stale, root.get(edit), root.get(reverse("connection_list"))):
        assert password not in shown.text
        assert connection.password not in shown.text


def test_a_word_for_missing_numbers_is_pointed_out(store):
    client = store.cast.client("editor")
    url, _ = send(client, store, b"delay,country,none\n5,NA,NA\nNA,DE,NA\n,FR,NA\n")
    assert "“NA” appears among the numbers of delay, which" in client.get(url).text
    settled = client.post(url, {"dataset": unique("d"), "null": "NA"})
    assert (settled.context["view"].columns[0]["type"], "among the numbers" in settled.text) == ("integer", False)


def test_a_column_that_a_typing_error_or_a_currency_makes_text_is_pointed_out(store, command_messages):
    rows = [f"{n}.50,{n} €,2026-03-01,{n + 9800:05},name {n}" for n in range(399, 0, -1)]
    rows[300] = "12O.50,7 €,2026-03-32,12345,x"
    content = "\n".join(["amount,price,day,zip,name", *rows]).encode()
    client, (url, _) = store.cast.client("editor"), send(store.cast.client("editor"), store, content)
    amount, price, day = client.get(url).context["view"].near_types
    assert (amount[:2], price[:2], day[:2]) == (("amount", "numeric"), ("price", "numeric"), ("day", "date"))
    assert "row 302, column amount: '12O.50' is not a number" in amount.reason
    assert "row 2, column price: '399 €' has the currency €" in price.reason

    choices = {"dataset": unique("d"), "type.price": "", "type.day": "text", "offered_type": "price=numeric"}
    view = client.post(url, choices).context["view"]
    assert (view.rows[0][1], [each.column for each in view.near_types]) == ("399", ["amount"])
    assert "again with --type amount=numeric." in " ".join(store.load(unique("d"), content))


def test_a_total_that_does_not_add_up_is_not_offered_as_a_missing_value(store):
    content = "\n".join(["day,amount", *["2026-03-01,1.50"] * 99, "Total,7.00"]).encode()
    client, (url, _) = store.cast.client("editor"), send(store.cast.client("editor"), store, content)
    [day] = client.get(url).context["view"].near_types
    assert day.reason.endswith("If this row is a total at the end, leave it out with “Rows to skip at the end”.")


def test_repeated_column_names_are_numbered_in_an_export(store):
    sql = {"sql": "select 1 as id, 2 as id, 3 as id_2, 4 as id", "format": "parquet"}
    answer = store.cast.client("viewer").post(reverse("dataset_query_export", args=[store.code]), sql)
    assert read_table(BytesIO(answer.getvalue())).to_pylist() == [{"id": 1, "id_3": 2, "id_2": 3, "id_4": 4}]


def test_a_statement_with_no_header_is_trimmed_in_the_browser(store, page):
    code = store.dataset({"account": "integer", "amount": "numeric"})
    store.cast.sign_in(page, "editor").goto(reverse("dataset_load", args=[store.code]) + f"?dataset={code}")
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "bank.csv", "mimeType": "text/csv", "buffer": b"0420,late,1.234\nEnd of statement\n"}
    )
    expect(page.get_by_role("alert").filter(has_text="may not be the header")).to_contain_text("“No header”")
    page.get_by_label("No header").check()
    expect(page.get_by_role("alert").filter(has_text="row 2")).to_contain_text("“Rows to skip at the end”")
    page.get_by_label("Rows to skip at the end").fill("1")
    page.get_by_label("Rows to skip at the end").blur()
    expect(page.get_by_role("alert").filter(has_text="column_3")).to_be_visible()
    page.get_by_label("Columns to ignore").fill("column_2")
    page.get_by_label("Columns to ignore").blur()
    expect(page.get_by_role("status").filter(has_text="Left out 1 row")).to_contain_text("leading zeros were dropped")
    assert_accessible(page)
    page.get_by_role("button", name=f"Load into {code}").click()
    expect(page.get_by_role("link", name=f"Open {code}")).to_be_visible()
    assert store.rows(code) == [(420, Decimal("1.234"))]


def test_a_file_with_no_rows_needs_a_confirmation(store):
    code, client = store.dataset({"n": "integer"}), store.cast.client("editor")
    store.load(code, "n\n1\n")
    url, arrival = send(client, store, b"n\n", query=f"?dataset={code}")
    choices = {"dataset": code, "action": client.get(url).context["view"].action}
    client.post(url, choices)
    wait_for(lambda: "“Allow a file with no rows”" in client.get(url).text)
    assert store.rows(code) == [(1,)]
    client.post(url, choices | {"allow_data_loss": "on"})
    wait_for(arrival.filter(state="done").exists)
    assert store.rows(code) == []
