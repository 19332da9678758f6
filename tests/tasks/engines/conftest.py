import pytest


@pytest.fixture
def engine():
    """The engine under test. A module for another engine overrides this, and imports the tests of `every_engine`."""
    return "duckdb"
