"""What happens to a folder in Git: edits that are not imported yet, edited templates, and reverts."""

import io
import shutil
import zipfile

import pytest

from tasks.workspace_file.exporting import export_folder, export_zip
from tasks.workspace_file.importing import import_workspace
from tasks.workspace_file.opening import open_path
from tests.tasks.imports.conftest import entry
from workspaces.errors import Refusal
from workspaces.models import User

SUM = "dtps/main/sum.insert.sql"


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_export_loses_no_edit_in_the_folder(shop, tmp_path):
    with zipfile.ZipFile(io.BytesIO(export_zip(shop.ci, shop.workspace))) as archive:
        archive.extractall(tmp_path)
    folder = tmp_path / shop.code

    def export(**options):
        return export_folder(shop.ci, shop.workspace, folder, **options)

    def send():
        return import_workspace(shop.ci, open_path(folder), prune=True).changes

    # Each side changes other objects, so the export merges them.
    change(folder / "datasets/large.sql", "100", "200")
    change(folder / "workspace.yaml", "0.19", "0.2")
    (folder / "datasets/new.yaml").write_text("code: new\ncolumns: {a: text}\n")
    (folder / "dtps/old.yaml").unlink()
    shop.edit(retries=2)
    kept = ["workspace.yaml", "the dataset large", "the DTP old", "the dataset new"]
    assert sorted(export().kept) == sorted(kept) == sorted(export().kept)
    assert "retries: 2" in (folder / "dtps/main.yaml").read_text()
    assert len(send()) == 4 and shop.activity().document["retries"] == 2

    # One's own import is no change by others, and what was imported is no edit.
    change(folder / "datasets/large.sql", "200", "300")
    change(folder / SUM, "sum(", "max(")
    send()
    change(folder / "datasets/large.sql", "300", "400")
    shop.edit(retries=3)
    assert export().kept == ["the dataset large"] and "retries: 3" in (folder / "dtps/main.yaml").read_text()

    change(folder / SUM, "max(", "min(")
    shop.edit(retries=4)
    before = files_in(folder)
    with pytest.raises(Refusal, match=r"objects:\n  dtps/main\.yaml\nCommit"):
        export()
    # Without its base, nothing says that the workspace still has the view as the folder's author saw it.
    shutil.move(folder / "based_on", tmp_path)
    with pytest.raises(Refusal, match=r"datasets/large\.yaml"):
        export()
    shutil.move(tmp_path / "based_on", folder)
    assert files_in(folder) == before
    assert export(overwrite=True).kept == [] and "max(" in (folder / SUM).read_text() and send() == []


def test_an_edited_template_names_the_activities_that_keep_the_stored_code(shop):
    def pinned():
        return shop.activity("a").document["operations"][0]["version"]

    file = shop.export()
    template = entry(file["templates"], "noop")
    template["sql"] = "select 2"
    assert "stays in use in old/a. To use the file's code, write version 2" in shop.refusal(file, strict=True)
    for _ in range(2):
        assert (len(shop.send(file).warnings), pinned()) == (1, 1)
    template["version"] = entry(file["dtps"], "old")["activities"][0]["operations"][0]["version"] = 2
    assert (shop.send(file, strict=True).changes, pinned()) == (["DTP old: changed a."], 2)


def test_a_key_that_a_revert_takes_out_is_named(shop):
    file, commit = shop.export(), shop.export() | {"calendar": {"country": "DE"}}
    entry(commit["datasets"], "total")["history"] = 30
    entry(commit["dtps"], "main")["order"] = "data_flow"
    commit["globals"][0]["description"] = "VAT"
    assert shop.send(commit).warnings == []
    shop.space.update({"datasets": [{"code": "orders", "history": 5}]})
    refusal = shop.refusal(file, strict=True)
    assert refusal.count("The file no longer has") == 4 and "history of the dataset total, so it stays" in refusal
    assert shop.send({key: value for key, value in file.items() if key != "based_on"}, overwrite=True).warnings == []


def test_strict_finds_a_script_that_a_rename_has_missed(shop):
    file = shop.export()
    entry(file["dtps"], "old")["activities"][0]["operations"][0]["version"] = 2
    entry(file["templates"], "noop").update(version=2, sql="select count(*) from ordres")
    assert "There is no dataset ordres" in shop.refusal(file, strict=True)
    entry(file["templates"], "noop")["sql"] = "select 1 into temp ordres; select count(*) from ordres"
    assert shop.send(file, strict=True, dry_run=True).warnings == []


def test_a_global_that_the_export_lacks_is_not_changed_unseen(shop):
    name = f"{shop.code}_unused"
    shop.space.update({"globals": [{"name": name, "value": "1"}]})
    refusal = shop.refusal(shop.export() | {"globals": [{"name": name, "value": "2"}]}, User.system())
    assert f"The file changes the global variable {name}, which its export lacks." in refusal
