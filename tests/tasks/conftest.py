import pytest

DATASETS = """
datasets:
  - {code: t, columns: {id: integer, v: text, day: date}, key: [id]}
  - {code: log, columns: {v: text}}
  - {code: other, columns: {n: integer}}
  - {code: plan, columns: {id: integer, n: integer}, key: [id], typologies: [actual, budget]}
"""


@pytest.fixture
def space(make_space):
    return make_space(DATASETS)
