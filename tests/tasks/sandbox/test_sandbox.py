from ast import literal_eval

import pytest
from django.conf import settings as server

from tasks.sandbox.limits import Limits
from workspaces.errors import Refusal

SMALL = Limits(memory_mb=40, processes=10, output_mb=1, temporary_mb=2, temporary_files=100)


def test_a_script_has_only_loopback_and_nothing_of_the_servers(printed, monkeypatch):
    monkeypatch.setenv("WORKER_ONLY", "1")
    private = [f"{server.HOME}/secret-key", f"{server.BASE_DIR}/manage.py", pytest.__file__, "/etc/passwd", "/var"]
    code = f"""import os, socket
print([name for _, name in socket.if_nameindex()])
print([path for path in {private} if os.path.exists(path)])
print([name for name in os.environ if name.startswith(("TIERFLOW", "WORKER", "DJANGO"))])
print([path for path in ("/", "/usr/bin", "/dev", "/tierflow/runtime", "/tmp") if os.access(path, os.W_OK)])
print([name for name in os.listdir("/proc") if name.isdigit()], ",", os.getuid() > 0)"""
    answers = map(literal_eval, printed("python", code).splitlines())
    assert list(answers) == [["lo"], [], [], ["/tmp"], (["1", "2"], True)]


def test_each_script_starts_in_an_empty_folder(printed):
    assert printed("shell", "touch left; ls; echo error > /dev/stderr") == "left\nerror\n"
    assert printed("shell", "ls") == ""


@pytest.mark.parametrize(
    ("language", "code", "limit"),
    [
        ("python", "import time; x = b'x' * 50_000_000; time.sleep(20)", "memory limit of 40 MB"),
        ("python", "x = b'x' * 100_000_000", "memory limit of 40 MB"),
        ("python", "import os, time; os.fork(); x = b'x' * 25_000_000; time.sleep(20)", "memory limit of 40 MB"),
        ("shell", "for n in {1..30}; do sleep 20 & done; wait", "limit of 10 processes"),
        ("shell", "seq 1000000", "output limit of 1 MB"),
        ("shell", "seq 1000000 > big", "limit of 2 MB"),
        ("shell", "touch {1..200}; sleep 20", "100 temporary files"),
    ],
)
def test_a_script_is_stopped_at_a_limit_that_is_named(printed, language, code, limit):
    with pytest.raises(Refusal, match=limit):
        printed(language, code, limits=SMALL)


@pytest.mark.parametrize("program", ["/missing/bwrap", "/bin/false"])
def test_without_a_sandbox_scripts_are_refused_unless_trusted(printed, settings, program):
    settings.BWRAP = program
    with pytest.raises(Refusal, match=r"no sandbox starts there: .*(missing/bwrap|status 1).*TIERFLOW_TRUST_SCRIPTS"):
        printed("shell", "echo ran")
    settings.TRUST_SCRIPTS = True
    assert printed("shell", "echo ${v}; env | grep -c TIERFLOW_ || :", {"v": "a  b"}) == "a  b\n0\n"
    assert printed("python", "print(1)") == "1\n"


@pytest.mark.parametrize("restriction", ["0", "1"])
def test_the_refusal_gives_an_apparmor_profile_where_one_is_needed(
    printed, settings, monkeypatch, tmp_path, restriction
):
    (tmp_path / "switch").write_text(f"{restriction}\n")
    monkeypatch.setattr("tasks.sandbox.run.APPARMOR_RESTRICTION", tmp_path / "switch")
    settings.BWRAP = tmp_path / "link"
    settings.BWRAP.symlink_to("/missing/bwrap")
    with pytest.raises(Refusal) as refusal:
        printed("shell", "echo ran")
    assert ('"/missing/bwrap" flags=(unconfined) { userns, }' in str(refusal.value)) == (restriction == "1")


def test_trust_does_not_replace_a_sandbox_that_works(printed, settings):
    settings.TRUST_SCRIPTS = True
    assert printed("shell", "echo $HOSTNAME") == "sandbox\n"


def test_an_administrator_can_offer_packages(printed, settings, tmp_path):
    with pytest.raises(Refusal, match="No module named 'django'"):
        printed("python", "import django")
    tmp_path.chmod(0o755)
    (tmp_path / "offered.py").write_text("answer = 42")
    settings.SCRIPT_PACKAGES = tmp_path
    assert printed("python", "import offered; print(offered.answer)") == "42\n"
    assert printed("shell", "python3 -c 'import offered; print(offered.answer)'") == "42\n"


@pytest.mark.parametrize("trusts", [False, True])
def test_a_packages_folder_that_is_missing_is_named(printed, settings, tmp_path, trusts):
    settings.SCRIPT_PACKAGES, settings.TRUST_SCRIPTS = tmp_path / "missing", trusts
    with pytest.raises(Refusal, match="TIERFLOW_SCRIPT_PACKAGES"):
        printed("python", "pass")


def test_the_standard_library_works(printed):
    code = """import csv, decimal, hashlib, json, multiprocessing, sqlite3, subprocess, zlib, zoneinfo
def double(n): return 2 * n
with multiprocessing.Pool(2) as pool: print(pool.map(double, [1, 2]), zoneinfo.ZoneInfo("Europe/Rome"))"""
    assert printed("python", code) == "[2, 4] Europe/Rome\n"
