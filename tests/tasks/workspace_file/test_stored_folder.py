"""A folder and an installation: the commands, the API, and what is stored."""

import io
import json
import zipfile

from hypothesis import given, settings

from tasks.schema.yaml_text import as_yaml
from tasks.workspace_file.exporting import export_zip, workspace_document
from tasks.workspace_file.importing import import_workspace
from tasks.workspace_file.json_schema import workspace_schema
from tests.cast import Cast
from tests.tasks.api.calling import Caller
from tests.tasks.workspace_file.documents import QUICK, documents
from workspaces.models import User

SHOP = """
datasets:
  - {code: rates, columns: {day: date, rate: numeric}, key: [day], rows: "day,rate\\n2026-01-01,1.10\\n"}
  - {code: recent, view: "select day\\nfrom rates"}
templates:
  - {code: t, check: {query: "select 1\\nfrom rates"}}
dtps:
  - code: main
    activities: [{code: a, operations: [check: {query: "select 1\\nfrom rates r\\nwhere r.rate < 0"}]}]
"""


def stored(workspace):
    return as_yaml(workspace_document(User.system(), workspace) | {"based_on": []})


def test_file_folder_and_stored_definition_convert_without_loss(make_space):
    space = make_space("name: Any")

    def import_afresh(content):
        space.workspace.dtps.all().delete()
        space.workspace.templates.all().delete()
        import_workspace(User.system(), content, overwrite=True)
        return stored(space.workspace)

    @settings(QUICK, max_examples=6)
    @given(documents())
    def converts(document):
        file = import_afresh(as_yaml(document | {"workspace": space.code}))
        folder = export_zip(User.system(), space.workspace)
        assert import_workspace(User.system(), folder).changes == []
        assert import_afresh(folder) == file

    converts()


def test_the_commands_name_the_line_of_an_sql_file(make_space, installation, tmp_path):
    space, folder = make_space(SHOP), tmp_path / "new" / "shop"

    def importing(name, old, new):
        (folder / name).write_text((folder / name).read_text().replace(old, new))
        result = installation.cli("import", folder)
        return result.stdout + result.stderr

    assert "Wrote datasets/rates.csv\n" in installation.cli("export", space.code, "--to", folder).stdout
    (folder / "templates/t.sql").write_text("select 1\nfrom rates where where")
    output = importing("dtps/main/a.check.sql", "r.rate", "r.nope")
    assert "Warning: dtps/main/a.check.sql, line 3: " in output and "Warning: templates/t.sql, line 2: " in output
    assert "datasets/recent.sql, line 2: The view recent" in importing("datasets/recent.sql", "rates", "nowhere")


def test_the_api_gives_and_takes_a_folder(make_space):
    cast = Cast(make_space(SHOP).workspace)
    api = Caller(cast.editor)
    packed = api.send("GET", f"workspaces/{cast.workspace}/folder").content
    assert api.post("imports", packed)["changes"] == []
    with zipfile.ZipFile(io.BytesIO(packed)) as old, zipfile.ZipFile(edited := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"01,1.10", b"01,one"))
    assert api.refused(422, "POST", "imports", edited.getvalue())["error"].startswith("datasets/rates.csv, line 2: ")
    assert json.loads(api.send("GET", "file-schema").content) == workspace_schema()
