import pytest

from tests.workspaces.datasets.house import House


@pytest.fixture
def house(installation):
    return House()


@pytest.fixture(scope="module")
def shared_house(installation):
    return House()
