import subprocess
import sys

import pytest

from config.entry import ROOT
from config.home import Home
from tests.installation import Installation


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LEASE_SECONDS", "soon"),
        ("DISTRIBUTED", "maybe"),
        ("BASE_URL", "tierflow.example.com"),
        ("DATABASE_URL", "mysql://ana:hunter2@db/tierflow"),
        ("DATABASE_URL", "postgresql://ana:hunter2@db"),
        ("REDIS_URL", "amqp://ana:hunter2@queue"),
        ("ENCRYPTION_KEYS", "hunter2"),
    ],
)
def test_a_bad_variable_is_refused_by_name_without_its_password(name, value):
    result = Installation(**{name: value}).cli("worker")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert f"TIERFLOW_{name}" in result.stderr
    assert "hunter2" not in result.stderr


def test_a_home_that_anybody_can_write_in_is_refused_untouched(tmp_path):
    tmp_path.chmod(0o777)
    result = Installation(HOME=tmp_path).cli("start")
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "Anybody can write" in result.stderr


def test_the_deploy_check_is_clean_behind_https():
    environment = Installation(BASE_URL="https://tierflow.example.com").environment
    command = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_kept_value_is_the_first_one_made_even_in_a_race(tmp_path):
    home = Home(tmp_path)
    assert home.read_or_create("key", lambda: home.read_or_create("key", lambda: "rival") and "late") == "rival"
    assert [path.name for path in tmp_path.iterdir()] == ["key"]
