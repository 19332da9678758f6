import pytest

from tests.workspaces.history.ledger import Ledger


@pytest.fixture(scope="package")
def ledger(installation):
    return Ledger()
