import pytest

from tests.spaces import Space

FILE = """
datasets: [{code: t, columns: {v: text}}]
dtps:
  - {code: good, activities: [{code: a, target: t, operations: [insert: "select 'x' as v"]}]}
  - {code: bad, activities: [{code: a, operations: [sql: select 1 / 0]}]}
  - {code: slow, activities: [{code: a, operations: [sql: select pg_sleep(60)]}]}
"""


@pytest.fixture(scope="session")
def space(installation):
    return Space(FILE)
