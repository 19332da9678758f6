import pytest

from tests.spaces import Space


@pytest.fixture(scope="session")
def books(installation):
    return Space({"datasets": [{"code": "lines", "columns": {"id": "numeric", "note": "text"}}]})
