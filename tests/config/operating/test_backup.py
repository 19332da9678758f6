import json
import zipfile

import pytest
from cryptography.fernet import Fernet

from config.backups.archive import MANIFEST, fingerprint
from config.ports import unused_port
from tests.config.operating import shop
from tests.installation import Installation, wait_for

PAST = """
tierflow: 1
workspace: past
datasets: [{code: rates, columns: {rate: integer}, history: forever, partition_by: rate, indexes: [[rate]]}]
dtps: [{code: raise, activities: [{code: a, target: rates, operations: [{update: {set: {rate: rate + 1}}}]}]}]
"""
INBOX = """
tierflow: 1
workspace: past
datasets:
  - {code: inbox, columns: {rate: {type: integer, required: true, description: In euros}}}
  - {code: doubled, view: select 2 * rate as rate from inbox, columns: {rate: {description: Twice}}}
  - {code: in_files, columns: {rate: integer}, files: {connection: landing, path: "*.csv"}}
dtps:
  - code: collect
    activities: [{code: a, target: inbox, loadings: [{connection: landing, path: "*", new_only: true}]}]
"""
AN_EXPORT = """
    with file as (
        insert into workspaces_storedfile (workspace_id, name, size)
        select id, 'exported.csv', 13 from workspaces_workspace returning *
    ), chunk as (insert into workspaces_chunk (file_id, number, data) select id, 0, 'exported rows' from file)
    insert into workspaces_export (
        state, percent, message, arguments, environment, file_name, tables, created_at, file_id, workspace_id, user_id
    )
    select 'done', 100, '', '{}', 'prod', name, '[]', now(), id, workspace_id, (select min(id) from workspaces_user)
    from file
"""


@pytest.fixture(scope="module")
def source():
    with Installation("--slots", "2") as tierflow:
        shop.stock(tierflow)
        (tierflow.folder / "past.yaml").write_text(PAST)
        shop.succeed(tierflow, "import", tierflow.folder / "past.yaml")
        for number in (1, 2):
            (tierflow.folder / "rates.csv").write_text(f"rate\n{number}\n")
            shop.succeed(tierflow, "load", "past", "rates", tierflow.folder / "rates.csv")
        (landing := tierflow.folder / "landing").mkdir()
        (landing / "1.csv").write_text("rate\n1\n")
        (tierflow.folder / "inbox.yaml").write_text(INBOX)
        shop.succeed(tierflow, "connect", "landing", f"{landing.as_uri()}?quiet_seconds=0", "--workspace", "past")
        shop.succeed(tierflow, "import", tierflow.folder / "inbox.yaml")
        shop.succeed(tierflow, "run", "past", "collect")
        yield tierflow


@pytest.fixture(scope="module")
def backup(source):
    """Taken in the middle of a run that appends a row with each pass."""
    shop.succeed(source, "lock", "shop", "audited_budget", "--where", "id=1", "typology=budget", "--reason", "Audit")
    shop.succeed(source, "run", "shop", "count_up", "--no-wait")
    with source.connect("tierflow_data") as datasets:
        wait_for(lambda: datasets.execute("select from shop.passes limit 1").rowcount)
    shop.succeed(source, "backup", source.folder / "backup.zip")
    return source.folder / "backup.zip"


def test_a_restored_installation_is_whole_and_its_run_goes_on_exactly_once(source, backup):
    assert backup.stat().st_mode & 0o077 == 0
    assert 0 < zipfile.ZipFile(backup).read("datasets/shop.passes").count(b"\n") < 600
    copy = Installation("--slots", "2")
    shop.succeed(copy, "restore", backup)
    assert "contains an installation" in copy.cli("restore", backup).stderr
    shop.succeed(copy, "backup", copy.folder / "while-stopped.zip")
    with copy:
        assert f"BI port {(source.home / 'postgres-port').read_text().strip()} is in use" in copy.output()
        shop.succeed(copy, "status", 3, "--wait")
        assert shop.rows(copy, "select count(*), count(distinct n) from passes") == [["600", "600"]]
        assert shop.succeed(copy, "export", "shop") == shop.succeed(source, "export", "shop")
        (rows := copy.folder / "rows.csv").write_text("id\n2\n")
        assert "lock audited_budget" in copy.cli("load", "shop", "kinds", rows, "--typology", "budget").stderr
        shop.assert_whole(copy)
        assert "Nothing" in shop.succeed(copy, "import", source.folder / "past.yaml")
        run = json.loads(shop.succeed(copy, "run", "past", "raise", "--json"))["id"]
        assert shop.succeed(copy, "query", "past", "table rates", "--before-run", run).split() == ["rate", "2"]
        changes = json.loads(shop.succeed(copy, "history", "past", "rates", "--json"))["changes"]
        assert [change["kind"] for change in changes] == ["activity", "load", "load", "create"]
        shop.succeed(copy, "undo", "past", "rates", "--to", changes[2]["id"])
        assert shop.succeed(copy, "query", "past", "table rates").split() == ["rate", "1"]
        assert shop.succeed(copy, "forget", "past", "inbox").split() == ["1.csv", "landing", "run", "2"]
        described = "select rate, col_description('doubled'::regclass, 1), col_description('inbox'::regclass, 1)"
        assert shop.succeed(copy, "query", "past", f"{described} from doubled").endswith("\n2,Twice,In euros\n")
        rows.write_text("rate,note\n,x\n")
        assert "inbox is required" in copy.cli("load", "past", "inbox", rows, "--ignore-column", "note").stderr
        assert "is a file dataset" in copy.cli("query", "past", "table in_files").stderr


def test_a_backup_contains_no_sign_in_no_export_and_no_key_from_the_environment(source):
    key = (source.home / "encryption-keys").read_text().strip()
    with source.connect() as application:
        application.execute("insert into django_session values ('a-live-session', '', now() + interval '1 day')")
        application.execute(AN_EXPORT)
    path = source.folder / "without-keys.zip"
    source.cli("backup", path, env=source.environment | {"TIERFLOW_ENCRYPTION_KEYS": key}, check=True)
    archive = zipfile.ZipFile(path)
    content = b"".join(map(archive.read, archive.namelist())).decode()
    for private in (
        key,
        "a-live-session",
        "exported.csv",
        b"exported rows".hex(),
        (source.home / "secret-key").read_text().strip(),
    ):
        assert private not in content

    copy = Installation("--slots", "1", ENCRYPTION_KEYS=Fernet.generate_key().decode())
    refused = copy.cli("restore", path)
    assert refused.returncode == 2
    assert "TIERFLOW_ENCRYPTION_KEYS" in refused.stderr and fingerprint(key) in refused.stderr
    copy.variables["TIERFLOW_ENCRYPTION_KEYS"] = key
    shop.succeed(copy, "restore", path)
    assert not (copy.home / "encryption-keys").exists()
    shop.succeed(Installation(), "restore", path, "--without-secrets")


def test_a_restore_keeps_the_bi_port(backup, tmp_path):
    # The source still listens on its own port.
    port, moved = unused_port(), tmp_path / "moved.zip"
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(moved, "w") as new:
        for name in set(old.namelist()) - {MANIFEST}:
            new.writestr(name, old.read(name))
        new.writestr(MANIFEST, json.dumps(json.loads(old.read(MANIFEST)) | {"bi_port": port}))
    copy = Installation("--slots", "1")
    shop.succeed(copy, "restore", moved)
    with copy, copy.connect() as database:
        assert database.execute("show port").fetchone() == (str(port),)


def test_a_home_in_use_is_refused(source, backup):
    refused = source.cli("restore", backup)
    assert (refused.returncode, "in use" in refused.stderr) == (2, True)


def flipped(content, path):
    member = zipfile.ZipFile(path).getinfo("application/tasks_step")
    middle = member.header_offset + 100 + member.compress_size // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [flipped, lambda content, path: content[:-2000]])
def test_a_damaged_file_is_refused_before_anything_is_made(backup, damage):
    empty = Installation()
    (empty.folder / "bad.zip").write_bytes(damage(backup.read_bytes(), backup))
    refused = empty.cli("restore", empty.folder / "bad.zip")
    assert (refused.returncode, "damaged" in refused.stderr) == (2, True)
    assert not empty.home.exists()


def test_a_newer_format_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.zip", "w") as archive:
        archive.writestr("tierflow-backup.json", json.dumps({"format": 99, "version": "9.0"}))
    assert "newer Tierflow 9.0" in Installation().cli("restore", tmp_path / "new.zip").stderr


def test_a_backup_overwrites_no_other_file(source, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert source.cli("backup", tmp_path / "notes.txt").returncode == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"
