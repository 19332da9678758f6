"""A store that a workspace may use, of any type."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest

from tests.cast import unique
from workspaces.models import Connection, User
from workspaces.sources.connections import configure, open_store, save_connection
from workspaces.sources.connectors.urls import parse_url

REMOTE = [pytest.param(scheme, marks=pytest.mark.servers) for scheme in ("s3", "sftp")]


def connect(workspace, url, password=None, name=None):
    connection, parsed = Connection(name=name or unique("store")), parse_url(url)
    configure(connection, parsed.scheme, parsed.settings)
    save_connection(User.system(), connection, password, [workspace])
    return connection


class Landing:
    """`folder` is None for S3, and `server` is None for a local folder."""

    def __init__(self, workspace, folder, server=None, settings=""):
        self.workspace, self.folder, self.server = workspace, folder, server
        url = f"file://{folder}?quiet_seconds=0"
        if server:
            url, self.folder = server.url.format(folder=folder.name), server.disk and server.disk / folder.name
        if self.folder:
            self.folder.mkdir()
            self.folder.chmod(0o777)
        self.connection = connect(workspace, f"{url}&{settings}", server and server.password)
        self.name = self.connection.name

    def open(self, is_stopped=None):
        return open_store(self.workspace, self.name, is_stopped)

    def put(self, files):
        with self.open() as store:
            for path, content in files.items():
                with NamedTemporaryFile() as file:
                    Path(file.name).write_bytes(content if isinstance(content, bytes) else content.encode())
                    store.write(path, Path(file.name), replace=True)
        return self


@pytest.fixture(scope="session")
def store_servers():
    """Return a function that starts the server for a scheme at first need."""
    started = {"file": None}

    def server(scheme):
        if scheme not in started:
            from tests.servers import stores

            started[scheme] = stack.enter_context(getattr(stores, f"{scheme}_server")())
        return started[scheme]

    with ExitStack() as stack:
        yield server


@pytest.fixture
def make_landing(installation, store_servers, tmp_path):
    def make(workspace, scheme="file", settings=""):
        return Landing(workspace, tmp_path / unique("landing"), store_servers(scheme), settings)

    return make
