import pytest

from workspaces.files.options import ReadOptions
from workspaces.loads.loading import Load, load_file
from workspaces.models import User
from workspaces.warehouse.connections import connect_as_owner


@pytest.fixture
def owner(installation):
    with connect_as_owner() as connection:
        yield connection


@pytest.fixture
def load(tmp_path):
    def load(space, text, **write_mode):
        (path := tmp_path / "rows.csv").write_text(text)
        target = Load(space.workspace, space.workspace.editing_environment, "gl", **write_mode)
        return load_file(User.system(), target, path, "rows.csv", ReadOptions())

    return load
