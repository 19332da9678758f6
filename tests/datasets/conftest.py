import pytest

from tests.datasets.house import House


@pytest.fixture
def house(installation):
    return House()


@pytest.fixture(scope="module")
def shared_house(installation):
    return House()
