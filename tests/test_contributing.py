"""The walk-through in CONTRIBUTING.md works as written, on a copy of the source."""

import re
import shutil
from textwrap import dedent

from config.entry import PROGRAM, ROOT
from tests.config.operating.shop import succeed
from tests.installation import Installation

WORKSPACE = """
tierflow: 1
workspace: trial
datasets: [{code: t, columns: {n: integer}}]
dtps:
  - code: main
    parameters: {size: {default: 3}}
    activities:
      - {code: a, target: t, operations: [{insert: "select generate_series(1, 9) as n"}, {deduplicate: "n % ${size}"}]}
"""


def test_a_kind_of_operation_needs_only_its_module_its_template_and_the_registry(tmp_path):
    for folder in ("config", "tasks", "variables", "workspaces", "templates", "static"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    blocks = dict(re.findall(r"```(python|html)\n(.*?) *```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL))
    (tmp_path / "tasks/operations/deduplicate.py").write_text(dedent(blocks["python"]))
    (tmp_path / "templates/tasks/workbench/operations/deduplicate.html").write_text(dedent(blocks["html"]))
    registry = tmp_path / "tasks/operations/registry.py"
    listed = registry.read_text().replace("    Insert,\n", "    Insert,\n    Deduplicate,\n")
    registry.write_text(f"from tasks.operations.deduplicate import Deduplicate\n{listed}")
    (tmp_path / "trial.yaml").write_text(WORKSPACE)
    program = [*PROGRAM[:-1], PROGRAM[-1].replace(str(ROOT), str(tmp_path))]
    with Installation("--slots", "1", program=program) as tierflow:
        succeed(tierflow, "import", tmp_path / "trial.yaml")
        succeed(tierflow, "run", "trial", "main")
        assert succeed(tierflow, "query", "trial", "select count(*) from t").split() == ["count", "3"]
