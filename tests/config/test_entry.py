import subprocess
import sys

from config.entry import ROOT
from tests.installation import Installation


def test_help_lists_only_our_commands_whatever_the_current_folder_contains(tmp_path):
    (tmp_path / "config").mkdir()
    for name in ("tasks.py", "config/__init__.py", "django.py"):
        (tmp_path / name).write_text("raise SystemExit('an unrelated module ran')")
    result = Installation().cli("--help", cwd=tmp_path)
    listed = {line.split()[0] for line in result.stdout.splitlines() if line.startswith("  ")}
    assert {"start", "worker"} <= listed, result.stderr
    assert not {"migrate", "shell", "runserver"} & listed


def test_help_explains_each_command_and_makes_no_home():
    installation = Installation()
    sentence = "Let a person, a group or a production account use a global variable."
    overview = installation.cli("--help").stdout
    assert sentence in overview
    assert "None" not in overview
    assert sentence in installation.cli("grant", "--help").stdout
    assert installation.cli("start", "--help").returncode == 0
    assert not installation.home.exists()


def test_a_mistyped_command_gets_a_suggestion():
    result = Installation().cli("strat")
    assert result.returncode == 2
    assert "Did you mean start?" in result.stderr


def test_the_run_command_imports_nothing_heavy():
    code = "import sys; from config.entry import set_up; set_up('config.settings.lean')"
    code += "; import tasks.management.commands.run; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], env=Installation().environment, cwd=ROOT, text=True)
    heavy = {"allauth", "babel", "celery", "cryptography", "pyarrow", "pydantic", "rattler", "redis", "rich", "sqlglot"}
    heavy |= {"duckdb", "fsspec", "holidays", "sqlalchemy", "variables.sql"}
    assert not heavy & set(modules.split())
