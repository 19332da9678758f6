import pytest

from tests.run_pages.world import FILE, World
from tests.spaces import Space


@pytest.fixture(scope="package")
def world(installation):
    """Shared, so a test looks only at the runs and DTPs that it has made itself."""
    return World(Space(FILE))
