import re
from pathlib import Path

import pytest

from tasks.workspace_file.importing import import_workspace
from tests.cast import unique
from variables.models import GlobalVariable
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User, Workspace
from workspaces.utilities.option_names import messages_for
from workspaces.warehouse.connections import connect_as_owner

TWO = "dtps: [{code: d, activities: [{code: a}, {code: b, level: %d}]}]"


def tables(schema):
    with connect_as_owner("UTC") as owner:
        query = "select table_name, column_name from information_schema.columns where table_schema = %s"
        return sorted(owner.execute(query, [schema]))


def test_the_example_in_the_docs(installation, tmp_path):
    page = (Path(__file__).parents[3] / "docs/workspace-file.md").read_text()
    code = unique("sales")
    example = re.search(r"```yaml\n(.*?)```", page, re.S)[1].replace("workspace: sales", f"workspace: {code}")
    User.objects.get_or_create(username="ana")
    (tmp_path / "sales.yaml").write_text(example)
    first = installation.cli("import", tmp_path / "sales.yaml")
    assert (first.returncode, first.stderr) == (0, "")
    assert "Created the DTP daily with 2 activities." in first.stdout
    assert "Warning" not in first.stdout
    again = installation.cli("import", "-", input=installation.cli("export", code).stdout)
    assert again.stdout == f"Nothing changed: the workspace {code} already matches the file.\n"


def test_a_refusal_on_the_command_line(installation, tmp_path):
    refused = installation.cli("import", tmp_path / "absent.yaml")
    assert refused.returncode == 2
    assert "No such file" in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "not a workspace file"), ("[1]", "not a workspace file"), ("tierflow: 2\nnew_key: x", "Line 1: .*upgrade")],
)
def test_other_files(installation, text, message):
    with pytest.raises(Refusal, match=message):
        import_workspace(User.system(), text)


def test_a_late_error_undoes_everything(desk):
    name, before = unique("g"), (desk.export(), tables(desk.code))
    body = f"""
        name: Other
        globals: [{{name: {name}, value: 1}}]
        datasets: [{{code: new, columns: {{n: integer}}}}, {{code: log, columns: {{n: integer, m: text}}}}]
        templates: [{{code: t, sql: select 1}}]
        dtps: [{{code: d}}]
        members: {{nobody: viewer}}
    """
    assert desk.refusal(body).startswith("Line 8: There is no user nobody.")
    assert (desk.export(), tables(desk.code)) == before
    assert not GlobalVariable.objects.filter(name=name).exists()


def test_a_refused_new_workspace_leaves_nothing(installation):
    code = unique("ws")
    with pytest.raises(Refusal, match=r"Line 4: .*nowhere"):
        import_workspace(
            User.system(),
            f"tierflow: 1\nworkspace: {code}\ndatasets: [{{code: t, columns: {{n: text}}}}]\n"
            "dtps: [{code: d, activities: [{code: a, target: nowhere}]}]",
        )
    assert not Workspace.objects.filter(code=code).exists()
    assert tables(code) == []


def test_what_the_file_leaves_out_stays(new_desk, desk):
    own = new_desk(f"""
        timezone: Europe/Berlin
        datasets: [{{code: t, columns: {{id: integer}}, key: [id], typologies: [a], shared_with: [{desk.code}]}}]
        dtps: [{{code: kept}}]
    """)
    report = own.load("datasets: [{code: t, columns: {id: integer, more: text}}]")
    assert report.changes == ["Dataset t: added the column more (text)."]
    assert all(part in own.export() for part in ("Europe/Berlin", "key: [id]", "typologies: [a]", desk.code, "kept"))
    assert "key: []" in own.refusal("datasets: [{code: t, columns: {more: text}}]")
    assert len(own.load("datasets: [{code: t, key: [], shared_with: []}]").changes) == 2


def test_a_dataset_must_still_fit_its_writers(new_desk):
    own = new_desk()
    own.load("dtps: [{code: d, activities: [{code: m, target: orders, operations: [{merge: select 1 as id}]}]}]")
    assert re.match(r"Line 3: .*d/m.*merge needs a key", own.refusal("datasets: [{code: orders, key: []}]"))
    own.load("datasets: [{code: orders, key: []}]\ndtps: [{code: d, activities: []}]")


def test_unchanged_activities_keep_row_revision_and_author(desk):
    desk.load(TWO % 1, desk.admin)
    kept = desk.activity("a")
    assert desk.load(TWO % 2, desk.editor).changes == ["DTP d: changed b."]
    assert (desk.activity("a").pk, desk.activity("a").revision, desk.activity("a").saved_by) == (kept.pk, 1, desk.admin)
    assert (desk.activity("b").revision, desk.activity("b").saved_by) == (2, desk.editor)


def test_each_section_requires_its_permission_only_when_it_changes(desk):
    desk.load(TWO % 1 + "\ntemplates: [{code: t, sql: select 1}]")
    assert import_workspace(desk.viewer, desk.export(desk.viewer)).changes == []
    for actor, body in [
        (desk.operator, TWO % 2),
        (desk.operator, "dtps: [{code: new}]"),
        (desk.operator, "templates: [{code: t, sql: select 2}]"),
        (desk.operator, "datasets: [{code: new}]"),
        (desk.editor, "name: Other"),
        (desk.editor, f"members: {{{desk.editor}: admin}}"),
        (desk.editor, "datasets: [{code: log, shared_with: [other]}]"),
        (desk.editor, f"globals: [{{name: {unique('g')}, value: 1}}]"),
    ]:
        with pytest.raises(Forbidden, match=r"Line 3: .*permission"):
            desk.load(body, actor)
    assert "There is no workspace" in desk.refusal("", desk.outsider)


def test_a_key_with_nothing_after_it(desk):
    desk.load("""
        dtps:
          - code: d
            loops:
            activities:
              - code: a
                outputs:
                  bare:
                  blank:
                    default:
    """)
    assert desk.activity("a").document["outputs"] == {"bare": {}, "blank": {"default": ""}}


def test_queries_do_not_grow_with_datasets(new_desk, django_assert_max_num_queries):
    desk, body = new_desk(""), "datasets:\n" + "".join(f"- {{code: d{n}, columns: {{n: text}}}}\n" for n in range(60))
    for changes in (60, 0):
        with django_assert_max_num_queries(75):
            assert len(desk.load(body).changes) == changes
    assert len(tables(desk.code)) == len(tables(f"{desk.code}_reporting")) == 60


def test_queries_do_not_grow_with_activities(desk, django_assert_max_num_queries):
    activity = "{code: a%d, target: log, operations: [{insert: 'select ${x} as n'}]}"
    with django_assert_max_num_queries(90):
        desk.load(f"dtps: [{{code: d, activities: [{', '.join(activity % n for n in range(300))}]}}]")


def test_losing_data_requires_a_confirmation(new_desk):
    own, body = new_desk(), "datasets: [{code: log, columns: {m: text}}]"
    with connect_as_owner("UTC") as owner:
        owner.execute(f"insert into {own.code}.log values (1)")
    with messages_for("command"):
        assert re.match("Line 3: .*--allow-data-loss", own.refusal(body))
    assert "Dataset log: dropped the column n." in own.load(body, allow_data_loss=True).changes


def test_in_dev_prod_it_edits_development(new_desk):
    own = new_desk("mode: dev_prod\ndatasets: [{code: t, columns: {n: integer}}]")
    assert (tables(f"{own.code}_dev"), tables(own.code)) == ([("t", "n")], [])
    assert import_workspace(own.editor, own.export()).changes == []


def test_a_shared_dataset_can_be_read_but_not_written(new_desk):
    guest = new_desk()
    host = new_desk(f"datasets: [{{code: pay, columns: {{n: integer}}, shared_with: [{guest.code}]}}]").code
    body = "dtps: [{code: d, activities: [{code: a, %s}]}]"
    guest.load(body % f"target: log, operations: [insert: 'select n from ${{{host}}}.pay']")
    assert guest.activity("a").document["parameters"] == {host: {"type": "workspace_name"}}
    assert guest.activity("a").uses == [f"reads:{host}.pay", "target:log"]
    assert "read-only" in guest.refusal(body % f"target: {host}.pay")
    assert "always Workspace name" in guest.refusal(body % f"parameters: {{{host}: {{value: x}}}}")
