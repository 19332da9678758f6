"""The command, the API, the page and the manual's recipe for CI."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from django.conf import settings
from playwright.sync_api import expect

from tasks.workspace_file.exporting import export_folder
from tests.cast import assert_accessible
from tests.installation import Installation
from tests.manual import DOCS, blocks_in
from tests.prerequisites import lacking
from tests.tasks.imports.conftest import activity_in, entry
from workspaces.accounts.tokens import create_token


def test_the_recipe_for_ci(shop, tmp_path):
    if not all(map(shutil.which, ("curl", "git", "jq"))):
        lacking("The recipe needs curl, git and jq.")
    tests = [{"code": "adds", "expect": {"total": [{"amount": "595.00"}]}}]
    shop.space.update({"mode": "dev_prod", "dtps": [{"code": "main", "tests": tests}]})
    export_folder(shop.admin, shop.workspace, tmp_path / "sales")
    common, on_request, on_merge = blocks_in(DOCS / "ci.md", "sh")
    # The runner has no installation: this one is never started.
    environment = Installation().environment | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "TIERFLOW_URL": settings.BASE_URL,
        "TIERFLOW_TOKEN": create_token(shop.admin, "CI", 1),
    }

    def job(script):
        script = (common + script).replace("workspaces/sales", f"workspaces/{shop.code}")
        done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    (query,) = (path for path in tmp_path.rglob("*.sql") if "sum(amount)" in path.read_text())
    query.write_text(f"{query.read_text()}where id > 0\n")
    assert job("git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm First")[0] == 0
    status, log = job(on_request)
    assert status == 0 and "adds" in log and "\n+      where id > 0\n" in log, log
    assert "where" not in str(shop.activity().document)
    for _ in range(2):
        status, log = job(on_merge)
        assert status == 0, log
    assert "where id > 0" in str(shop.activity().document)
    assert {(dtp.versions.count(), dtp.live_version.note[:7]) for dtp in shop.workspace.dtps.all()} == {(1, "Commit ")}
    shop.edit(retries=1)
    status, log = job(on_merge)
    assert status == 22 and f"{shop.editor} changed the activity main/sum" in log and "overwrite=true" in log


def test_the_api_refuses_a_dry_run_as_it_would_the_import(shop, client):
    headers = {"Authorization": f"Bearer {create_token(shop.admin, 'CI', 1)}"}

    def post(query):
        answer = client.post(
            f"/api/v1/imports?{query}", yaml.safe_dump(file, sort_keys=False), "application/yaml", headers=headers
        )
        return answer.status_code, answer.json()

    activity_in(file := shop.export())["condition"] = "1 ="
    status, refused = post("dry_run=true&strict=true")
    assert (status, refused["report"]["differences"][0]["subject"]) == (422, "activity main/sum")
    status, seen = post("dry_run=true")
    assert status == 200 and "+condition: 1 =" in seen["differences"][0]["diff"]
    shop.edit(retries=1)
    queries = "dry_run=true", "", f"overwrite=true&fingerprint={seen['fingerprint']}"
    assert {post(query)[0] for query in queries} == {409}
    assert len(post("overwrite=true")[1]["conflicts"]) == 1


def test_the_page_shows_the_difference_before_it_imports(shop, page, tmp_path):
    shop.space.run()
    shop.sign_in(page, "editor").goto(f"{settings.BASE_URL}/w/{shop.code}/file/")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download one file").click()
    file, path = yaml.safe_load(download.value.path().read_text()), tmp_path / "shop.yaml"
    entry(file["datasets"], "orders")["columns"].pop("note")
    activity_in(file)["description"] = "<i id=x>"
    shop.edit(retries=1)
    review = page.locator("#review")

    def choose(document):
        path.write_text(yaml.safe_dump(document, sort_keys=False))
        page.get_by_label("File").set_input_files(path)
        page.get_by_role("button", name="Show the difference").click()

    choose(file | {"workspace": "other"})
    expect(review).to_contain_text("The file is for the workspace other")
    choose(file)
    expect(review.locator("tr.added")).to_contain_text(["<i id=x>"])
    for words in (f"{shop.editor} changed the activity main/sum", "contains 1 value", "main/fill"):
        expect(review).to_contain_text(words)
    assert_accessible(page)

    def confirm():
        page.get_by_label("Overwrite").check()
        page.get_by_label("Remove these values").check()
        page.get_by_role("button", name="Import", exact=True).click()

    shop.edit("fill", retries=1)
    confirm()
    expect(review).to_contain_text("has changed since the review")
    assert shop.space.rows("table orders") == [(1, 500, "x")]
    confirm()
    expect(review).to_contain_text("Imported")
    assert shop.space.rows("table orders") == [(1, 500)]
