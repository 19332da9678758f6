import pytest

from tests.spaces import Space
from tests.tasks.api.calling import Caller
from workspaces.models import User

SHOP = """
datasets: [{code: orders, columns: {id: integer, note: text}, key: [id]}]
dtps:
  - code: main
    parameters: {n: {default: 1}, m: {default: 1}}
    activities: [{code: a, operations: [{sql: "select 1 / ${n}"}]}]
"""


@pytest.fixture(scope="session")
def api(installation):
    """A client for the system administrator. test_every_operation.py tries the other roles."""
    return Caller(User.system())


@pytest.fixture
def space(installation):
    space = Space(SHOP)
    space.home, space.main = f"workspaces/{space.code}", f"dtps/{space.dtp().pk}"
    space.orders = f"datasets/{space.workspace.datasets.get().pk}"
    return space
