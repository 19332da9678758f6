import pytest

from tests.spaces import Space
from tests.tasks.web.workbench.browsing import DATASETS, Bench

ORDERS = "select * from (values (1, 'north', 10), (2, 'north', 5), (3, 'south', 7)) as t (id, region, amount)"


@pytest.fixture(scope="session")
def shop(installation):
    """One workspace with rows for all the tests that only edit its DTP `main`."""
    space = Space({"datasets": DATASETS, "templates": [{"code": "shared", "sql": "select 1"}]})
    space.define({"target": "orders", "operations": [{"insert": ORDERS}]}, dtp="fill").run("fill")
    return space


@pytest.fixture
def bench(shop):
    def make(*activities, **properties):
        shop.workspace.dtps.exclude(code="fill").delete()
        return Bench(shop, *activities, **properties)

    return make
