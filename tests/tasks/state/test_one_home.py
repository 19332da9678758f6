import re

from config.entry import ROOT

STATE = r"\b(state|is_held|cancel_requested|superseded)"
WRITE = re.compile(
    rf"\.(update|create)\([^)]*{STATE}=|\.{STATE}(, [\w.]+)* = (?!')"
    r"|(update|insert into) tasks_(run|step)\b"
)


def writers(folder):
    paths = [*(ROOT / folder).rglob("*.py"), *(ROOT / folder).rglob("*.sql")]
    return {path.parent for path in paths if "migrations" not in path.parts and WRITE.search(path.read_text())}


def test_only_the_state_package_changes_the_state_of_a_run_or_step():
    assert writers("tasks") | writers("config") == {ROOT / "tasks/state"}
