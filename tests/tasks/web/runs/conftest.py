import pytest

from tests.spaces import Space
from tests.tasks.web.runs.world import FILE, World


@pytest.fixture(scope="package")
def world(installation):
    """Return the shared workspace. A test must look only at the runs and DTPs that it creates."""
    return World(Space(FILE))
