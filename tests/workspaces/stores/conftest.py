import pytest

from tests.spaces import Space


@pytest.fixture(scope="package")
def workspace(installation):
    return Space("").workspace
