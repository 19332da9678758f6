"""Every type of store keeps the same promises."""

import os

import pytest

from tests.landing import REMOTE, connect
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.sources.connections import try_connection
from workspaces.stores.base import FileExists, StoreError

LARGE = 3_000_000


def paths(store, pattern):
    return [file.path for file in store.matching(pattern)]


@pytest.mark.parametrize("scheme", ["file", *REMOTE])
def test_files_are_listed_read_and_written(workspace, make_landing, scheme, tmp_path):
    odd = "in/a b#c%20+ü[1]?.csv"
    unfinished = ["in/.x.csv", "in/~$x.csv", "in/y.csv.part", "in/_temporary/0.csv"]
    names = ["in/1.csv", "in/2.CSV", odd, "in/3.txt", "in/2026/11/4.csv", "inbox/5.csv", *unfinished]
    landing = make_landing(workspace, scheme).put({name: name for name in names})
    with landing.open() as store:
        assert paths(store, "in/*.csv") == ["in/1.csv", "in/2.CSV", odd]
        assert paths(store, "in/*") == ["in/1.csv", "in/2.CSV", "in/3.txt", odd]
        assert paths(store, "in/**/?.csv") == ["in/1.csv", "in/2.CSV", "in/2026/11/4.csv"]
        assert paths(store, "in*/[15].csv") == ["in/1.csv", "inbox/5.csv"]
        assert paths(store, "in/*.part") == ["in/y.csv.part"]
        assert paths(store, "in") == paths(store, "none/*.csv") == paths(store, "in/3.txt/*") == []
        for file in store.matching("in/*"):
            with store.on_disk(file) as path:
                assert path.read_text() == file.path

        listed, source = store.find("in/1.csv"), tmp_path / "new"
        source.write_bytes(os.urandom(LARGE * 12))
        with pytest.raises(FileExists):
            store.write("in/1.csv", source)
        store.write("in/1.csv", source, replace=True)
        with pytest.raises(Refusal, match="changed or removed after it had been listed"):
            store.fetch(listed, tmp_path / "copy")
        store.fetch(store.find("in/1.csv"), tmp_path / "copy")
        assert (tmp_path / "copy").read_bytes() == source.read_bytes()
        assert paths(store, "in/.*") == ["in/.x.csv"]


@pytest.mark.parametrize("scheme", ["file", REMOTE[1]])
def test_no_path_or_link_leads_out_of_the_root(workspace, make_landing, scheme):
    landing = make_landing(workspace, scheme).put({"in/1.csv": "1"})
    # The name of this folder starts with the root's.
    outside = landing.folder.with_name(f"{landing.folder.name}2")
    outside.mkdir()
    outside.chmod(0o777)
    (secret := outside / "secret.csv").write_text("secret")
    for link, target in {"door": outside, "leak.csv": secret, "same.txt": "in/1.csv", "in/circle": ".."}.items():
        (landing.folder / link).symlink_to(target)
    with landing.open() as store:
        assert (paths(store, "*.txt"), paths(store, "**/1.csv")) == (["same.txt"], ["in/1.csv"])
        for pattern in ("*.csv", "leak.csv", "door/*", "d*/secret.csv", "in/circle/door/secret.csv"):
            with pytest.raises(Refusal, match="leads out of the store"):
                store.matching(pattern)
        for path in ("../x", str(secret), "in/../../x", "in\\x", "", "in//x", "door/x", "door/new/x"):
            with pytest.raises(Refusal, match=r"not a path within|leads out of the store"):
                store.write(path, secret)
        store.write("leak.csv", landing.folder / "in/1.csv", replace=True)
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("secret.csv", "secret")]

    landing.folder.rename(outside / "moved")
    with landing.open() as store, pytest.raises(StoreError, match="has no folder"):
        store.matching("*.csv")


def test_a_file_that_grows_is_not_whole(workspace, make_landing):
    landing = make_landing(workspace, settings="quiet_seconds=1").put({"old": "1", "new": "1", "growing": "1"})
    os.utime(landing.folder / "old", (0, 0))
    with landing.open() as store:
        files = store.matching("*")
        (landing.folder / "growing").write_text("12")
        os.utime(landing.folder / "new")
        files[1] = store.find("new")
        assert [store.is_whole(file) for file in files[1:]] == [False, True]
        assert store.settle([files[0]._replace(modified=files[1].modified), *files[1:]])[0] == files[1:]


def test_a_file_that_is_open_for_writing_is_not_whole(workspace, make_landing):
    landing = make_landing(workspace).put({"stalled": "1"})
    if not os.major(landing.folder.stat().st_dev):
        pytest.skip("Only a block device tells who writes a file.")
    with landing.open() as store:
        (file,) = store.matching("*")
        with (landing.folder / "stalled").open("a"):
            assert store.settle([file]) == ([], [file])
        assert store.settle([file]) == ([file], [])


@pytest.mark.parametrize("scheme", REMOTE)
@pytest.mark.parametrize("fault", ["refuse", "hang", "drop"])
def test_a_failing_server_gives_an_error_and_no_part_of_a_file(workspace, make_landing, scheme, fault, tmp_path):
    landing = make_landing(workspace, scheme, "timeout=2").put({"large": os.urandom(LARGE)})
    with landing.open() as store:
        store.fetch(file := store.find("large"), source := tmp_path / "source")
    for work in (lambda store: store.fetch(file, tmp_path / "copy"), lambda store: store.write("out", source)):
        relay = landing.server.relay
        with relay.failing(fault, after=LARGE // 2), landing.open() as store:
            with pytest.raises(StoreError, match=f"The store {landing.name} could not"):
                work(store)
            assert fault == "refuse" or relay.has_struck.is_set()
    with landing.open() as store:
        assert paths(store, "*") == ["large"]


@pytest.mark.parametrize("scheme", REMOTE)
def test_a_silent_server_does_not_delay_a_stop(workspace, make_landing, scheme):
    landing = make_landing(workspace, scheme, "timeout=3600")
    relay = landing.server.relay
    with (
        relay.failing("hang"),
        landing.open(relay.has_struck.is_set) as store,
        pytest.raises(StoreError, match="stopped"),
    ):
        store.matching("*")


@pytest.mark.servers
def test_s3_uses_only_the_connections_own_key(workspace, store_servers, monkeypatch):
    server = store_servers("s3")
    url = server.url.format(folder="")
    for name, value in {"ACCESS_KEY_ID": "tester", "SECRET_ACCESS_KEY": server.password, "PROFILE": "none"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    assert "works" in try_connection(User.system(), connect(workspace, url, server.password))
    for wrong, password, cause in [
        (url.replace("tester@", ""), None, "Access Denied"),
        (url, "wrong", "signature"),
        (url.replace("@lake", "@pond"), server.password, "no bucket pond"),
    ]:
        with pytest.raises(StoreError, match=cause):
            try_connection(User.system(), connect(workspace, wrong, password))


@pytest.mark.servers
def test_sftp_signs_in_only_to_the_known_host(workspace, store_servers):
    server = store_servers("sftp")
    url = server.url.format(folder="").partition("&host_key")[0]
    server.logins.clear()
    for host_key in ("", f"SHA256:{'A' * 43}"):
        with pytest.raises(Refusal, match="did not sign in") as refusal:
            try_connection(User.system(), connect(workspace, f"{url}&host_key={host_key}", server.password))
    assert not server.logins
    url += f"&host_key=SHA256:{str(refusal.value).partition('SHA256:')[2][:43]}"
    key = (server.disk / "user").read_text()
    for secret in (server.password, key, key.replace("\n", "")):
        assert "works" in try_connection(User.system(), connect(workspace, url, secret))
    with pytest.raises(StoreError, match=r"(?i)authentication"):
        try_connection(User.system(), connect(workspace, url, "wrong"))
