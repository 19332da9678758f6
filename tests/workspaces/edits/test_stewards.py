from io import BytesIO

import pytest
from django.contrib.auth.models import Group

from tasks.production.publishing import publish
from tasks.workspace_file.exporting import export_workspace
from tasks.workspace_file.importing import import_workspace
from tests.cast import Cast, client_of, new_user, unique
from tests.spaces import Space
from tests.tasks.api.calling import Caller
from workspaces.accounts.members import set_role
from workspaces.accounts.stewards import set_stewards, steward_names
from workspaces.errors import Refusal
from workspaces.models import Dataset, User
from workspaces.permissions import Action

FILE = """
mode: dev_prod
datasets:
  - {code: mapping, columns: {account: text}, key: [account]}
  - {code: report, columns: {account: text}, key: [account]}
dtps: [{code: main, activities: [{code: a, target: report, operations: [{insert: table mapping}]}]}]
"""


@pytest.fixture(scope="module")
def cast(installation):
    space = Space(FILE)
    cast = Cast(space.workspace)
    cast.space = space
    cast.add_steward("mapping")
    publish(User.system(), space.dtp())
    return cast


def writable(user):
    return {f"{each.environment}.{each}" for each in Dataset.objects.permitted(user, Action.WRITE)}


def test_who_may_write_which_rows(cast):
    assert writable(cast.steward) == {"dev.mapping", "prod.mapping"}
    assert writable(cast.editor) == {"dev.mapping", "dev.report"}
    assert writable(cast.admin) == writable(cast.steward) | writable(cast.editor) | {"prod.report"}
    assert writable(cast.operator) == writable(cast.outsider) == set()


def test_a_steward_loads_and_edits_in_production_and_nothing_else(cast):
    caller, loads = Caller(cast.steward), f"workspaces/{cast.workspace}/loads"
    mapping, report = (
        f"datasets/{each.pk}" for each in cast.workspace.datasets.filter(environment="prod").order_by("code")
    )
    edit = {"rows": [{"after": {"account": "2"}}], "comment": "New account"}
    caller.post(f"{loads}?dataset=mapping&env=prod", b"account\n1\n")
    caller.post(f"{mapping}/edits", edit)
    assert cast.space.column("table mapping order by 1", environment="prod") == ["1", "2"]
    for query in ("dataset=report&env=prod", "dataset=report", "dataset=new"):
        caller.refused(403, "POST", f"{loads}?{query}", b"account\n1\n")
    assert "make you a steward" in caller.refused(403, "POST", f"{report}/edits", edit)["error"]
    caller.refused(403, "PUT", mapping, {"definition": {"code": "mapping", "key": []}, "revision": 1})
    caller.refused(403, "PUT", f"{mapping}/stewards", {"stewards": []})
    caller.refused(403, "POST", f"workspaces/{cast.workspace}/undo", {"dataset": "mapping", "env": "prod"})
    caller.refused(403, "DELETE", f"{mapping}?allow_data_loss=true")


def test_a_steward_sends_a_file_from_the_browser_only_to_that_dataset(cast):
    client, file = client_of(cast.steward), BytesIO(b"account\n7\n")
    file.name = "mapping.csv"
    review = client.post(f"/w/{cast.workspace}/load/?env=prod", {"file": file}).url
    assert "lacks permission" not in client.get(review).text
    assert "lacks permission" in client.post(review, {"dataset": "report"}).text


def test_a_group_is_a_steward_until_it_leaves_the_workspace(cast):
    group, user = Group.objects.create(name=unique("tax")), new_user()
    group.user_set.add(user)
    entry = {"datasets": [{"code": "report", "stewards": [f"group {group.name}"]}]}
    with pytest.raises(Refusal, match="Add them as a viewer first"):
        cast.space.update(entry)
    set_role(cast.admin, cast.workspace, group, "viewer")
    with pytest.raises(Refusal, match="lacks permission"):
        cast.space.update(entry, cast.editor)
    assert cast.space.update(entry, cast.admin).changes == [f"Dataset report: added the steward group {group.name}."]
    assert writable(user) == {"dev.report", "prod.report"}
    exported = export_workspace(cast.editor, cast.workspace)
    assert (f"group {group.name}" in exported, import_workspace(cast.editor, exported).changes) == (True, [])
    for role in (None, "viewer"):
        set_role(cast.admin, cast.workspace, group, role)
    assert writable(user) == set()


def test_a_new_dataset_does_not_inherit_the_stewards_of_a_deleted_one(cast):
    cast.space.update({"datasets": [{"code": "notes", "columns": {"id": "text"}}]})
    set_stewards(cast.admin, cast.workspace, "notes", [cast.viewer.username])
    Caller(cast.editor).succeed("DELETE", f"datasets/{cast.workspace.datasets.get(code='notes').pk}")
    cast.space.update({"datasets": [{"code": "notes", "columns": {"id": "text"}}]})
    assert writable(cast.viewer) == set()


def test_the_page_and_the_command_add_and_remove_stewards(cast, installation):
    client, name = cast.client("admin"), cast.operator.username
    url = f"/datasets/{cast.workspace.datasets.get(code='report', environment='dev').pk}/stewards/"
    assert "is not a member" in client.post(url, {"member": cast.outsider.username}).text
    assert f"Remove {name}" in client.post(url, {"member": name}, follow=True).text
    done = installation.cli("stewards", cast.workspace, "report", "--remove", name, "--as", cast.admin)
    assert done.stdout == f"Dataset report: removed the steward {name}.\n"
    assert "report" not in steward_names(cast.workspace)
