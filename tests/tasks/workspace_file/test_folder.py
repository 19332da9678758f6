"""Writing and reading a folder. These tests need no database."""

import gzip
import io
import json
import tarfile
import zipfile
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import jsonschema_rs
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tasks.demo.building import FOLDER as DEMO
from tasks.schema.yaml_text import as_yaml
from tasks.workspace_file.folder import archives
from tasks.workspace_file.folder.archives import as_zip
from tasks.workspace_file.folder.trees import DiskTree
from tasks.workspace_file.folder.writing import FolderWriter, folder_files, write_folder
from tasks.workspace_file.json_schema import workspace_schema
from tasks.workspace_file.opening import open_content, open_path
from tasks.workspace_file.reader import read_yaml
from tasks.workspace_file.renames import take_renames
from tasks.workspace_file.schema import parse_file
from tests.tasks.workspace_file.documents import CODES, QUICK, documents
from workspaces.errors import Refusal

SHOP = """
tierflow: 1
workspace: shop
datasets:
  - {code: big, view: select * from orders}
  - {code: orders, columns: {from_file: text}}
templates:
  - {code: t, version: 2, check: {query: select 2}, earlier_versions: [{code: t, version: 1, sql: select 1}]}
dtps:
  - code: daily
    loops: [{code: each, for_each: select 1}, {code: twice, count: "2"}]
    activities:
      - code: fill
        target: orders
        slice: true
        loadings: [{connection: erp, query: table sales}, {file: corrections}]
        operations:
          - insert: "select 1\\nfrom a\\n"
          - insert: select 2
          - update: {set: {from_file: x}}
          - {template: t, version: 2}
      - {code: tidy, operations: [python: print(1), shell: echo 1]}
    tests: [{code: one, given: {orders: [{from_file: null}]}}]
"""


def export(folder, text=SHOP):
    document = parse_file(read_yaml(text)).document() if isinstance(text, str) else text
    return write_folder(tree := DiskTree(folder), FolderWriter(tree, document, lambda entry, rows: False).update())


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and ".tierflow" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))


def parsed(locator):
    take_renames(locator)
    with locator.at():
        return parse_file(locator.document).model_dump_json()


@pytest.fixture
def shop(tmp_path):
    export(tmp_path / "shop")
    return tmp_path / "shop"


@settings(QUICK, max_examples=40)
@given(documents(), documents())
def test_a_folder_and_a_file_have_the_same_document(earlier, document):
    expected = parsed(open_content(as_yaml(document)))
    files = folder_files(document)
    assert parsed(open_content(as_zip("any", files))) == expected
    assert len({name.casefold() for name in files}) == len(files)
    with TemporaryDirectory() as name:
        folder = Path(name)
        export(folder, earlier)
        for path in folder.rglob("*.yaml"):
            path.write_bytes(b"# Above\n" + path.read_bytes() + b"# Below\n")
        export(folder, document)
        assert parsed(open_path(folder)) == expected
        again = export(folder, document)
        assert (again.written, again.removed) == ({}, [])


def test_code_is_in_files_beside_the_yaml(shop):
    assert sorted(files_in(shop)) == [
        *("datasets/big.sql", "datasets/big.yaml", "datasets/orders.yaml", "dtps/daily.yaml"),
        *("dtps/daily/each.for_each.sql", "dtps/daily/fill.insert-2.sql", "dtps/daily/fill.insert.sql"),
        *("dtps/daily/fill.loading.sql", "dtps/daily/tests/one.yaml", "dtps/daily/tidy.py", "dtps/daily/tidy.sh"),
        *("templates/t.sql", "templates/t.v1.sql", "templates/t.yaml", "workspace.yaml"),
    ]
    assert (shop / "dtps/daily/fill.insert-2.sql").read_text() == "select 2\n"
    assert (shop / "datasets/big.yaml").read_text() == (
        "# yaml-language-server: $schema=../.tierflow/dataset.json\ncode: big\nview: {from_file: big.sql}\n"
    )


def test_every_code_gives_a_name_that_is_safe_everywhere():
    activities = [{"code": code, "operations": [{"sql": "select 1"}]} for code in CODES]
    names = folder_files({"workspace": "w", "dtps": [{"code": code, "activities": activities} for code in CODES]})
    assert len({name.casefold() for name in names if name.endswith(".sql")}) == len(CODES) ** 2
    for part in {part for name in names if name.startswith("dtps/") for part in name.split("/")}:
        assert part[0] not in ".-" and not part.endswith(".") and not PureWindowsPath(part).is_reserved()


def test_an_export_changes_only_what_has_changed(shop):
    (shop / "dtps/daily.yaml").rename(shop / "dtps/daily.yml")
    (shop / "datasets/sales").mkdir()
    (shop / "datasets/orders.yaml").unlink()
    (shop / "datasets/sales/o.yaml").write_text("code: orders # mine\nrenamed_from: o\ncolumns:\n    from_file: text")
    edit(shop / "dtps/daily.yml", "  - code: tidy\n", "  # Last.\n  - code: tidy  # why\n    level: 1\n")
    edit(shop / "dtps/daily.yml", "{from_file: daily/tidy.sh}", "echo 1")
    edit(shop / "dtps/daily.yml", "template: t\n        version: 2", "template: t")
    edit(shop / "dtps/daily.yml", ", final_newline: true", "")
    edit(shop / "dtps/daily/fill.insert.sql", "a\n", "a\n\n")
    for other in ("README.md", "dtps/daily/notes.sql", "dtps/daily/fill.insert-3.sql", "dtps/daily.yml~"):
        (shop / other).write_text("mine")
    before = files_in(shop)
    export(shop)
    assert files_in(shop) == before

    assert list(export(shop, SHOP.replace("from a", "from b")).written) == ["dtps/daily/fill.insert.sql"]
    # A new first operation leaves the files of the others alone, and takes nobody's name.
    changed = SHOP.replace("operations:\n", "operations:\n          - insert: select 0\n").replace("from a", "from b")
    assert list(export(shop, changed).written) == ["dtps/daily/fill.insert-4.sql", "dtps/daily.yml"]
    text = (shop / "dtps/daily.yml").read_text()
    assert parsed(open_path(shop)) == parsed(open_content(changed))
    assert "  # Last.\n  - code: tidy  # why\n" in text and "shell: echo 1" in text and text.count("$schema") == 1

    export(shop, SHOP.partition("templates:")[0])
    assert {name for name in files_in(shop) if not name.startswith("datasets/")} == {
        *("README.md", "workspace.yaml", "dtps/daily.yml~"),
        *("dtps/daily/notes.sql", "dtps/daily/fill.insert-3.sql", "dtps/daily/tidy.sh"),
    }
    assert not (shop / "templates").exists()


def test_one_edit_is_one_line(shop):
    before = (shop / "dtps/daily.yaml").read_text()
    assert list(export(shop, SHOP.replace("slice: true", "slice: 1 = 1")).written) == ["dtps/daily.yaml"]
    assert (shop / "dtps/daily.yaml").read_text() == before.replace('slice: "true"', "slice: 1 = 1") != before


def test_comments_stay_with_their_entries(shop):
    (shop / "dtps/daily.yaml").write_text("""# Top é
---
code: daily
activities:
  # About b
  - code: b
    description: "a # text"   # beside
    operations:
      - shell: |  # header
          # code
          echo 1
      # Second
      - sql: select 2
  # Goes with c
  - {code: c}
  - {code: a, level: 1}  # flow
# End
""")
    b = {"code": "b", "description": "a # text", "operations": [{"shell": "# code\necho 1\n"}, {"sql": "select 3"}]}
    export(shop, {"workspace": "shop", "dtps": [{"code": "daily", "activities": [{"code": "a"}, b]}]})
    assert (shop / "dtps/daily.yaml").read_text() == (
        "# Top é\ncode: daily\nactivities:\n  - code: a  # flow\n  # About b\n  - code: b\n"
        '    description: "a # text"  # beside\n    operations:\n      - shell: |  # header\n          # code\n'
        "          echo 1\n      # Second\n      - sql: select 3\n# End\n"
    )


def test_a_shared_file_is_not_changed_for_one_of_its_users(shop):
    edit(shop / "dtps/daily.yaml", "daily/fill.insert-2.sql", "../templates/t.sql")
    assert not export(shop).written
    export(shop, changed := SHOP.replace("insert: select 2", "insert: select 3"))
    assert parsed(open_path(shop)) == parsed(open_content(changed))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.rstrip("\n").encode(),
    ],
)
def test_files_as_editors_save_them(shop, save):
    for name, content in files_in(shop).items():
        (shop / name).write_bytes(save(content.decode()))
    for junk in ("._daily.yaml", "daily.yaml.orig", "#daily.yaml#", ".daily.yaml.swp", "Thumbs.db"):
        (shop / "dtps" / junk).write_bytes(b"\xff\0")
    (shop / "dtps/.#daily.yaml").symlink_to("nowhere")
    assert parsed(open_path(shop)) == parsed(open_content(SHOP))
    assert not export(shop).written


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("dtps/daily.yaml", "target:", "traget:", r"^dtps/daily.yaml, line 10: .*Did you mean target\?"),
        ("dtps/daily.yaml", "    target", "\ttarget", "^dtps/daily.yaml, line 10: .*tab"),
        ("dtps/daily/tests/one.yaml", "given", "gven", "^dtps/daily/tests/one.yaml, line 3: .*given"),
        ("workspace.yaml", "shop", "shop\nmode: x", "^workspace.yaml, line 4: mode"),
        ("dtps/daily/fill.insert.sql", "from a", "<<<<<<< HEAD", "^dtps/daily/fill.insert.sql, line 2: Git has marked"),
        (
            "datasets/big.yaml",
            "code: big",
            "code: orders",
            "^datasets/orders.yaml, line 2: .*also in datasets/big.yaml",
        ),
        ("datasets/big.yaml", "code: big\n", "", "^datasets/big.yaml, line 1: .*code: NAME"),
        ("datasets/big.yaml", "big.sql", "Big.sql", r"^datasets/big.yaml, line 3: .*Did you mean big.sql\?"),
        ("datasets/big.yaml", "big.sql", "../../outside.sql", "line 3: .*outside the workspace's folder"),
        ("datasets/big.yaml", "big.sql", "/outside.sql", "line 3: .*outside the workspace's folder"),
        ("datasets/big.yaml", "big.sql", "../.git/hook.sh", "line 3: .*hidden"),
        ("datasets/big.yaml", "big.sql", "../token", "line 3: .*ends with one of"),
        ("datasets/big.yaml", "big.sql", "[a]", "line 3: .*ends with one of"),
    ],
)
def test_errors_name_file_and_line(shop, name, old, new, message):
    edit(shop / name, old, new)
    with pytest.raises(Refusal, match=message):
        parsed(open_path(shop))


def test_parts_of_a_folder_are_not_taken_for_the_whole(shop):
    with pytest.raises(Refusal, match="only one part"):
        open_path(shop / "workspace.yaml")
    with pytest.raises(Refusal, match=r"has no workspace\.yaml"):
        open_path(shop / "dtps")
    (shop / "dtps/daily.yaml").unlink()
    with pytest.raises(Refusal, match=r"one\.yaml, line 1: .*test of dtps/daily\.yaml"):
        open_path(shop)


@pytest.mark.parametrize("name", ["dtps/daily/tidy.sh", "dtps/daily", "datasets", "workspace.yaml", ".tierflow"])
def test_no_link_is_followed(shop, tmp_path, name):
    outside = tmp_path / "outside"
    (shop / name).rename(outside)
    (shop / name).symlink_to(outside)
    before = files_in(tmp_path)
    with pytest.raises(Refusal, match="is a link"):
        export(shop, SHOP.replace("echo 1", "echo 2"))
    assert files_in(tmp_path) == before
    if name != ".tierflow":
        with pytest.raises(Refusal, match="is a link"):
            open_path(shop)


def test_an_export_does_not_overwrite_what_it_does_not_understand(shop):
    def refusal(text=SHOP):
        before = files_in(shop)
        with pytest.raises(Refusal, match="Nothing was exported") as refused:
            export(shop, text.replace("select 2", "select 3"))
        assert files_in(shop) == before
        return str(refused.value)

    assert "another workspace, 'shop'" in refusal(SHOP.replace("shop", "other"))
    edit(shop / "dtps/daily.yaml", "loops:", "<<<<<<< HEAD\nloops:")
    assert "dtps/daily.yaml, line 3: Git has marked" in refusal()
    (shop / "workspace.yaml").unlink()
    assert "no workspace.yaml" in refusal()


def test_notes_are_empty_files(shop):
    document = parse_file(read_yaml(SHOP)).document()
    export(shop, document | {"based_on": ["a", "b"]})
    assert open_path(shop).document["based_on"] == ["a", "b"]
    update = export(shop, document | {"based_on": ["c"]})
    assert (update.written, update.removed) == ({"based_on/c": b""}, ["based_on/a", "based_on/b"])


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(folder, inside="."):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.add(folder, inside)
    return packed.getvalue()


def test_archives_as_tools_make_them(shop):
    files = files_in(shop)
    for archive in (
        tarred(shop),
        gzip.compress(tarred(shop, "repository-main/projects/shop")),
        zipped({f"shop\\{name}".replace("/", "\\"): content for name, content in files.items()}),
        zipped(files | {"__MACOSX/dtps/._daily.yaml": "\0", "docs/example/workspace.yaml": "", "logo.png": "\0"}),
    ):
        assert parsed(open_content(archive)) == parsed(open_content(SHOP))


def test_bad_archives_are_refused(shop, monkeypatch):
    files, whole = files_in(shop), tarred(shop)
    (shop / "datasets/link.yaml").symlink_to("big.yaml")
    monkeypatch.setattr(archives, "MAX_BYTES", 200_000)
    monkeypatch.setattr(archives, "MAX_TAR_BYTES", 400_000)
    monkeypatch.setattr(archives, "MAX_FILES", 100)
    for archive, message in [
        (zipped(files)[:-40], "damaged"),
        (gzip.compress(whole)[:-40], "damaged"),
        (whole[: whole.index(b"./dtps/daily.yaml")], "damaged"),
        (gzip.compress(SHOP.encode()), "damaged"),
        (tarred(shop), "is a link"),
        (zipped(files | {"../up.sql": ""}), "leads out"),
        (zipped(files | {"./workspace.yaml": ""}), "twice"),
        (zipped({"a/workspace.yaml": "", "b/workspace.yaml": ""}), "several workspaces"),
        (zipped({"shop.yaml": SHOP}), "has no workspace.yaml"),
        (zipped(files, zipfile.ZIP_BZIP2), "compression"),
        (zipped(files | {"dtps/bomb.sql": " " * 300_000}), "larger than"),
        (gzip.compress(whole + bytes(400_000)), "larger than"),
        (zipped({str(number): "" for number in range(101)}), "files"),
    ]:
        with pytest.raises(Refusal, match=message):
            open_content(archive)


@settings(QUICK, max_examples=150)
@given(st.integers(0, 400), st.integers(0, 255))
def test_a_damaged_zip_is_read_or_refused(position, byte):
    archive = bytearray(zipped({"workspace.yaml": "tierflow: 1\nworkspace: a", "datasets/a.yaml": "code: a"}))
    archive[position % len(archive)] = byte
    try:
        assert open_content(bytes(archive)).document["workspace"] == "a"
    except Refusal as refusal:
        assert str(refusal).endswith(".")


def test_the_files_of_a_folder_share_the_limit_on_aliases(shop, monkeypatch):
    monkeypatch.setattr("tasks.workspace_file.reader.MAX_NODES", 1000)
    for code in "abc":
        (shop / f"datasets/{code}.yaml").write_text(f"code: {code}\nx: &x [{'x,' * 20}]\ny: [{'*x, ' * 20}]")
    with pytest.raises(Refusal, match=r"datasets/c\.yaml, line \d: With its aliases"):
        open_path(shop)


def test_editors_accept_valid_files_and_mark_mistakes(shop):
    definitions = {"definitions": workspace_schema()["definitions"]}
    for path in shop.rglob("*.yaml"):
        schema = json.loads((path.parent / path.read_text().partition("\n")[0].partition("=")[2]).read_text())
        if "$ref" in schema:
            schema = definitions | {"$ref": schema["$ref"].removeprefix("workspace.json")}
        document = yaml.safe_load(path.read_text())
        jsonschema_rs.validate(schema, document)
        assert not jsonschema_rs.is_valid(schema, document | {"cdoe": "a"})
    for path in DEMO.glob("*.yaml"):
        jsonschema_rs.validate(
            workspace_schema(), json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str))
        )
