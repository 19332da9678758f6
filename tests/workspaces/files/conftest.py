import pytest

from tests.cast import Cast, unique
from tests.workspaces.datasets.house import House
from tests.workspaces.files.samples import as_bytes
from workspaces.files.options import ReadOptions
from workspaces.loads.loading import Load, load_file
from workspaces.utilities.option_names import messages_for


class Store(House):
    """A workspace that files are loaded into."""

    def __init__(self, folder, **settings):
        super().__init__(**settings)
        self.folder = folder
        self.cast = Cast(self.workspace)

    def dataset(self, columns, **shape):
        code = unique("d")
        self.save(code, columns, **shape)
        return code

    def file(self, content):
        path = self.folder / unique("file")
        path.write_bytes(as_bytes(content))
        return path

    def load(self, code, content, options=None, actor=None, env=None, **write_mode):
        load = Load(self.workspace, self.workspace.environment(env), code, **write_mode)
        return load_file(actor or self.actor, load, self.file(content), "sample", options or ReadOptions())

    def rows(self, code, **where):
        return self.sql(f"select * from {code} order by 1", **where)


@pytest.fixture(scope="package")
def store(installation, tmp_path_factory):
    return Store(tmp_path_factory.mktemp("files"), timezone="Europe/Berlin")


@pytest.fixture(scope="package")
def dev_prod(installation, tmp_path_factory):
    return Store(tmp_path_factory.mktemp("files"), mode="dev_prod")


@pytest.fixture
def command_messages():
    """Make messages name options as command-line flags."""
    with messages_for("command"):
        yield
