from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

from django.db import connection

from tasks.definition.dtps import create_dtp, delete_dtp
from tasks.definition.templates import save_template
from tasks.renaming.renames import Rename, rename
from tasks.workspace_file.conflicts import LostUpdates
from tests.tasks.imports.conftest import activity_in, entry, without
from variables.global_spec import GlobalSpec
from variables.globals import save_global
from workspaces.accounts.members import set_role
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import save_dataset
from workspaces.files.options import ReadOptions
from workspaces.lifecycle import update_workspace
from workspaces.loads.loading import Load, load_file
from workspaces.models import AuditEvent, User
from workspaces.spec import DatasetSpec


def test_an_older_export_is_refused_and_names_who_changed_what(shop):
    shop.space.run()
    file, admin, editor = shop.export(), shop.admin, shop.editor
    assert shop.export() == file
    shop.edit(retries=2)
    update_workspace(admin, shop.workspace, name="Renamed")
    set_role(admin, shop.workspace, shop.viewer, "operator")
    save_global(shop.root, GlobalSpec(name=f"{shop.code}_vat", value="0.07"))
    save_template(editor, shop.workspace, {"code": "noop", "sql": "select 2"}, None)
    wider = DatasetSpec(code="total", columns={"amount": "numeric", "n": "integer"})
    with changing(shop.workspace, None, [wider]) as change:
        save_dataset(change, editor, shop.workspace, "prod", wider)
    delete_dtp(editor, shop.space.dtp("old"))
    create_dtp(editor, shop.workspace, {"code": "new"})
    changed = shop.export()

    lines = shop.refusal(file, prune=True).splitlines()
    assert {line.strip().rpartition(" (")[0] for line in lines[1:-1]} == {
        f"{editor} changed the activity main/sum",
        f"{admin} changed the setting name",
        f"{admin} changed the member {shop.viewer}",
        f"{shop.root} changed the value of the global variable {shop.code}_vat",
        f"{editor} changed the template noop",
        f"{editor} changed the columns of the dataset total",
        f"{editor} removed the DTP old",
        f"{editor} added the DTP new",
    }
    assert "the DTP new" not in shop.refusal(file)
    assert shop.export() == changed

    assert len(shop.send(file, overwrite=True).conflicts) == 7
    assert f"Overwritten: {editor} changed" in AuditEvent.objects.filter(workspace=shop.code).latest("pk").detail
    assert "retries" not in shop.activity().document
    assert shop.send(file).changes == []
    assert "added the DTP new" in shop.refusal(file, prune=True)


def test_commits_follow_each_other_without_a_new_export(shop):
    first = shop.export()

    def commit(retries, base=first):
        activity_in(file := deepcopy(base))["retries"] = retries
        return file

    for file in (commit(1), commit(1), commit(2), first, commit(3)):
        shop.send(file)
    # Another person's copy of the same export is not one of those commits.
    assert f"{shop.ci} changed the activity main/sum" in shop.refusal(commit(4), shop.admin)
    # Taking a commit back by hand is a change too, although the export had that state.
    shop.edit(retries=0)
    assert f"{shop.editor} changed" in shop.refusal(commit(3))
    assert shop.export()["based_on"] != first["based_on"]
    # An import that leaves the change alone does not make it seen, and one that has it too does.
    shop.send(without(first, "dtps", "main"))
    assert "main/sum" in shop.refusal(commit(3))
    shop.send(commit(0))
    shop.send(commit(5))

    # A branch exports while the main line goes on, and Git merges both.
    shop.edit("fill", retries=1)
    branch = shop.export()
    shop.send(without(first, "dtps", "main") | {"name": "From main"})
    merged = commit(6, branch) | {"name": "From both", "based_on": [*branch["based_on"], *first["based_on"]]}
    assert len(shop.send(merged).changes) == 2
    assert "the setting name" in shop.refusal(first)


def test_an_import_in_the_browser_is_protected_even_from_its_author(shop):
    older = shop.export()
    activity_in(edited := deepcopy(older))["retries"] = 1
    shop.send(edited, shop.editor, is_edit=True)
    by_hand = {key: value for key, value in older.items() if key != "based_on"}
    for file, is_edit in ((older, True), (older, False), (by_hand, False)):
        assert f"{shop.editor} changed the activity main/sum" in shop.refusal(file, shop.editor, is_edit=is_edit)


def test_renames_in_the_browser_and_in_the_file(shop):
    file = shop.export()
    rename(shop.editor, shop.workspace, Rename("dtp", "old", "older"))
    for prune in (False, True):
        assert shop.refusal(file, prune=prune).count(f"{shop.editor} renamed the DTP old to older") == 1
    entry(file["dtps"], "old")["code"] = "older"
    assert shop.send(file).changes == []

    shop.edit(retries=1)
    entry(file["dtps"], "main").update(code="daily", renamed_from="main")
    assert "changed the activity main/sum" in shop.refusal(file, prune=True)
    only_renaming = file | {"dtps": [{"code": "daily", "renamed_from": "main"}]}
    assert shop.send(only_renaming).changes[0] == "Renamed the DTP main to daily."
    assert "the activity daily/sum" in shop.refusal(file)


def test_a_file_without_a_known_base_is_compared_with_the_latest_import(shop):
    by_hand, foreign = shop.export(), shop.export() | {"based_on": ["from-elsewhere"]}
    del by_hand["based_on"]
    create_dtp(shop.editor, shop.workspace, {"code": "new", "description": "Mine"})
    new = {"dtps": [{"code": "new", "description": "Theirs"}]}
    assert "does not know the file's export" in shop.refusal(foreign | new)
    assert "added the DTP new" in shop.refusal(by_hand, prune=True)
    # What no import has named yet is open to a file that was written by hand.
    assert shop.send(by_hand | new).changes
    activity_in(foreign)["retries"] = 1
    assert shop.send(foreign).changes and shop.send(by_hand, shop.admin).changes
    assert f"{shop.admin}" in shop.refusal(foreign)
    shop.edit(retries=2)
    for file in (by_hand, foreign):
        assert shop.refusal(file).splitlines()[1].startswith(f"  {shop.editor}")
    # So is what a command has changed.
    rename(User.system(), shop.workspace, Rename("dtp", "old", "older"))
    assert shop.send(without(by_hand, "dtps", "main")).left_behind[-1] == "the DTP older, with its schedule"


def test_of_two_imports_at_once_the_second_is_refused(shop):
    file = shop.export()

    def send(actor, retries):
        activity_in(own := deepcopy(file))["retries"] = retries
        try:
            return retries if shop.send(own, actor).changes else None
        except LostUpdates:
            return 0
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        outcomes = sorted(pool.map(send, (shop.admin, shop.editor), (1, 2)))
    assert outcomes == [0, shop.activity().document["retries"]]


def test_a_file_without_an_order_keeps_the_stored_one(shop):
    file = shop.export()
    shop.space.update({"dtps": [{"code": "main", "order": "code"}]})
    assert shop.send(file).changes == []
    assert shop.space.dtp().document["order"] == "code"


def test_the_rows_of_a_seed_are_not_lost(shop, tmp_path):
    shop.space.update({"datasets": [{"code": "rates", "columns": {"rate": "numeric"}, "rows": "rate\n1\n"}]})
    file = shop.export()
    entry(file["datasets"], "rates")["rows"] = "rate\n2\n1\n"
    (difference,) = shop.send(file, dry_run=True).differences
    assert difference.diff.endswith("   1\n+  2") and shop.space.column("table rates") == [1]
    assert shop.send(file).changes and not shop.send(file).changes
    (path := tmp_path / "rates.csv").write_text("rate\n3\n")
    load_file(shop.editor, Load(shop.workspace, "prod", "rates"), path, path.name, ReadOptions())
    assert f"{shop.editor} changed the rows of the dataset rates" in shop.refusal(file)
    assert shop.space.column("table rates") == [3]
