import pytest

from tests.spaces import Space
from tests.tasks.web.runs.world import FILE, World


@pytest.fixture(scope="package")
def world(installation):
    """Shared, so a test looks only at the runs and DTPs that it has made itself."""
    return World(Space(FILE))
