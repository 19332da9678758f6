import pytest

from tasks.sandbox import run_script
from tests.tasks.sandbox.hosts import Listener
from variables import python, shell
from variables.placeholders import Value

DATASETS = """
datasets:
  - {code: t, columns: {id: integer, v: text}, key: [id]}
  - {code: other, columns: {n: integer}}
  - {code: plan, columns: {id: integer}, typologies: [actual, budget]}
  - code: kinds
    columns: {i: bigint, n: numeric, b: boolean, d: date, at: timestamp, t: text}
"""


@pytest.fixture
def space(make_space):
    return make_space(DATASETS)


@pytest.fixture
def printed(installation):
    """Run a script in the sandbox, without the engine, and return its log. The installation provides bubblewrap."""

    def run(language, code, values=None, host=None, **options):
        values = {name: Value(text) for name, text in (values or {}).items()}
        host = host or Listener()
        run_script(language, {"python": python, "shell": shell}[language].fill(code, values), host, **options)
        return host.printed

    return run
