"""Large exports on the real jobs service."""

from datetime import timedelta
from io import BytesIO
from pathlib import Path

import pytest
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from tasks.production.retention import remove_expired
from tests.cast import Cast, assert_accessible, unique
from tests.installation import wait_for
from tests.tasks.api.calling import Caller, content_of
from tests.workspaces.datasets.house import House
from workspaces.accounts.members import set_role
from workspaces.errors import Refusal
from workspaces.exports import downloads, space
from workspaces.exports.background import write_export
from workspaces.exports.exporting import export_rows
from workspaces.files.options import ignore_progress
from workspaces.models import Export, StoredFile, User
from workspaces.warehouse import disk

LARGE = "select n, n % 2 = 0 as even from generate_series(1, 60000) n order by n desc"


class Exporter(Caller):
    def __init__(self, store):
        self.cast, self.home = Cast(store.workspace), f"workspaces/{store.code}"
        self.user = self.cast.viewer
        super().__init__(self.user)

    def start(self, sql):
        return f"exports/{self.post(f'{self.home}/query/export?background=true', {'sql': sql})['id']}"

    def finish(self, sql, state="succeeded"):
        path = self.start(sql)
        wait_for(lambda: self.get(path)["state"] not in ("queued", "running"))
        assert self.get(path)["state"] == state, self.get(path)
        return path


@pytest.fixture
def api(store):
    yield (api := Exporter(store))
    for export in Export.objects.filter(user=api.user):
        downloads.discard(export)


def sleepers(installation, mark):
    with installation.connect(user="postgres") as database:
        return database.execute("select from pg_stat_activity where strpos(query, %s) > 0", [mark]).rowcount


def test_a_program_that_waits_gets_the_same_file_as_the_command_and_nothing_is_kept(api, store):
    expected = BytesIO()
    export_rows(api.user, store.workspace, "prod", LARGE, "csv", expected)
    answer = api.send("POST", f"{api.home}/query/export", {"sql": LARGE})
    assert Export.objects.filter(user=api.user).count() == 1
    assert (answer["Content-Type"], content_of(answer)) == ("text/csv", expected.getvalue())
    late = "select 1 / (300000 - n), n from generate_series(1, 300000) n"
    assert "division by zero" in api.refused(400, "POST", f"{api.home}/query/export", {"sql": late})["error"]
    assert api.items(f"{api.home}/exports") == []
    assert not StoredFile.objects.filter(name=f"{store.code}_query.csv")


def test_an_analyst_follows_cancels_and_downloads_in_the_browser(api, store, page, installation):
    mark = unique("mark")
    api.start(f"select pg_sleep(50) as {mark}")
    api.cast.sign_in(page, "viewer").goto(reverse("dataset_console", args=[store.code], query={"sql": LARGE}))
    page.locator("summary", has_text="Export").click()
    page.get_by_role("button", name="CSV").click()
    expect(page.get_by_role("row", name="60,000 rows")).to_contain_text("Succeeded")
    expect(page.get_by_role("row", name=mark)).to_contain_text("Running the query")
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert Path(download.value.path()).read_text("utf-8-sig").splitlines()[1::59999] == ["60000,true", "1,false"]
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("row", name=mark)).to_have_count(0)
    wait_for(lambda: not sleepers(installation, mark), 15)


def test_a_file_is_private_and_needs_its_permissions_at_each_download(api, store):
    host = House()
    host.save("rates", {"n": "integer"})
    host.share("rates", store.workspace)
    path = api.finish(f"select * from {host.code}.rates")
    page = reverse("export_download", args=[api.get(path)["id"]])
    assert [api.cast.client(role).get(page).status_code for role in ("viewer", "admin", "root")] == [200, 404, 404]
    host.share("rates")
    assert f"{host.code}.rates" in api.refused(403, "GET", f"{path}/file")["error"]
    host.share("rates", store.workspace)
    assert api.send("GET", f"{path}/file").status_code == 200
    set_role(User.system(), store.workspace, api.user, None)
    api.refused(404, "GET", f"{path}/file")


def test_files_expire_and_only_the_newest_are_kept(api, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_KEPT", 2)
    first, second, third = (api.finish("select 1") for _ in range(3))
    api.refused(404, "GET", first)
    old = Export.objects.filter(pk=api.get(second)["id"])
    file = StoredFile.objects.filter(pk=old.get().file_id)
    old.update(created_at=timezone.now() - timedelta(hours=25))
    api.refused(404, "GET", f"{second}/file")
    remove_expired(timezone.now())
    assert (old.exists(), file.exists(), api.get(third)["message"]) == (False, False, "1 row")


def test_one_workspace_s_exports_leave_room_for_other_workspaces(api, installation):
    mark = unique("mark")
    paths = [api.start(f"select pg_sleep(50) as {mark}") for _ in range(downloads.MAX_UNFINISHED)]
    api.refused(429, "POST", f"{api.home}/query/export?background=true", {"sql": "select 1"})
    waiting = Export.objects.filter(user=api.user, state="queued", message__contains="other loads or exports")
    wait_for(lambda: (waiting.count(), sleepers(installation, mark)) == (2, 2))
    Exporter(House()).finish("select 1")
    api.succeed("DELETE", next(path for path in paths if api.get(path)["state"] == "running"))
    wait_for(lambda: waiting.count() == 1)


def test_a_huge_value_is_refused(api):
    sql = "select repeat(repeat('x', 1000), n) from generate_series(33000, 33000) n"
    assert "A row contains over" in api.refused(400, "POST", f"{api.home}/query/export", {"sql": sql})["error"]


@pytest.mark.parametrize(
    ("limit", "format", "cause"),
    [
        ("EXPORT_MB", "csv", "The file is larger than 1 MB"),
        ("TEMP_SPACE_MB", "parquet", "over 1 MB of temporary space"),
        ("TEMP_SPACE_MB", "xlsx", "over 1 MB of temporary space"),
        ("MIN_FREE_BYTES", "csv", "nearly full"),
    ],
)
def test_an_endless_export_is_stopped_by_its_limits(store, settings, monkeypatch, limit, format, cause):
    if limit == "MIN_FREE_BYTES":
        monkeypatch.setattr(space, limit, 2**62)
    else:
        setattr(settings, limit, 1)
    arguments = {"query": "select generate_series(1, 1e15)", "format": format}
    export = Export(workspace=store.workspace, user=store.actor, environment="prod", arguments=arguments)
    with pytest.raises(Refusal, match=cause):
        write_export(export, ignore_progress)


def test_a_file_is_not_saved_on_a_database_disk_that_it_would_fill(store, settings, monkeypatch):
    settings.EMBEDDED_POSTGRES = True
    monkeypatch.setattr(disk, "free_bytes", lambda: 2 * disk.LEAST_FREE_BYTES + 4_000_000)
    arguments = {"query": "select repeat('x', 1000) from generate_series(1, 5000)", "format": "csv"}
    export = Export(workspace=store.workspace, user=store.actor, environment="prod", arguments=arguments)
    export.file_name = unique("file")
    with pytest.raises(Refusal, match="disk has no room"):
        write_export(export, ignore_progress)
    assert not StoredFile.objects.filter(name=export.file_name)
