"""Closed pipes, full disks and locales."""

import json
import os
import pty
import resource
import signal
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from tests.prerequisites import lacking

ENDLESS = "select generate_series(1, 1e12::bigint)"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@contextmanager
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as file:
        yield file


def run_into(output, installation, *arguments, **options):
    with output as file:
        result = installation.cli(*arguments, capture_output=False, stdout=file, stderr=subprocess.PIPE, **options)
    return result.returncode, result.stderr


def test_a_query_ends_quietly_with_its_reader(installation, space):
    assert run_into(closed_pipe(), installation, "query", space.code, ENDLESS) == (-signal.SIGPIPE, "")


@pytest.mark.parametrize(("dtp", "status"), [("good", 0), ("bad", 1)])
def test_a_run_exits_as_it_ended_whoever_reads_it(installation, space, dtp, status):
    with closed_pipe() as pipe:
        assert (
            installation.cli("run", space.code, dtp, capture_output=False, stdout=pipe, stderr=pipe).returncode
            == status
        )


def test_a_backfill_is_followed_to_its_end_without_a_reader(installation, space):
    dates = ("--from", "2026-01-01", "--to", "2026-01-03")
    assert run_into(closed_pipe(), installation, "backfill", space.code, "good", *dates)[0] == 0
    assert not space.dtp("good").runs.exclude(state="succeeded").exists()


@pytest.mark.parametrize("command", [["--help"], ["export", "{}"], ["query", "{}", ENDLESS]])
def test_output_to_a_full_disk_is_reported(installation, space, command):
    if not Path("/dev/full").exists():
        lacking("there is no /dev/full")
    result = run_into(Path("/dev/full").open("wb"), installation, *(each.format(space.code) for each in command))  # noqa: SIM115
    assert result == (2, "Cannot write the output: No space left on device.\n")


def test_output_to_a_closed_descriptor_is_reported(installation, space):
    result = installation.cli("query", space.code, "select 1", preexec_fn=partial(os.close, 1))
    assert (result.returncode, result.stderr) == (2, "Cannot write the output: Bad file descriptor.\n")


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx", "rows.parquet", "--json"])
def test_a_file_that_cannot_grow_is_reported_and_the_old_one_is_kept(installation, space, tmp_path, name):
    (old := tmp_path / name).write_text("old")
    sql = "select repeat(md5(n::text), 3) from generate_series(1, 50000) n"
    command = ["query", space.code, sql, name] if name == "--json" else ["dump", space.code, "--sql", sql, old]
    result = installation.cli(*command, preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (10**5, 10**5)))
    (message,) = (result.stdout + result.stderr).splitlines()
    assert (result.returncode, "File too large" in message) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.fixture(scope="module")
def latin_1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    try:
        subprocess.run(["localedef", "-i", "en_US", "-f", "ISO-8859-1", folder / "latin"], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        lacking(f"a Latin-1 locale cannot be built: {error}")
    return {"LOCPATH": str(folder), "LC_ALL": "latin"}


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_no_locale_changes_arguments_file_names_or_piped_rows(installation, space, request, tmp_path, encoding):
    options = {"env": installation.environment | (ASCII if encoding == "ascii" else request.getfixturevalue("latin_1"))}
    file = tmp_path / os.fsdecode(b"caf\xe9.csv")
    file.write_text("v\n東京\n")
    for command in (["load", space.code, "cities", file], ["upload", space.code, "cities", file]):
        assert installation.cli(*command, **options).returncode == 0
    result = installation.cli("query", space.code, "select v || ' €' as é from cities", **options)
    assert result.stdout == "é\n東京 €\n"
    missing = installation.cli("import", tmp_path / "東京.yaml", **options)
    assert (missing.returncode, "東京.yaml: No such file" in missing.stderr) == (2, True)


def test_a_latin_1_terminal_is_read_and_written_in_its_encoding(installation, space, latin_1):
    screen, terminal = pty.openpty()
    command = ["query", space.code, os.fsdecode(b"select '\xe9' || chr(8364) as v")]
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "wb") as output:
        installation.cli(*command, env=installation.environment | latin_1, capture_output=False, stdout=output)
        assert [shown.readline(), shown.readline()] == [b"v\r\n", b"\xe9\\u20ac\r\n"]


def test_an_argument_that_is_not_text_is_refused(installation, space):
    result = installation.cli("run", space.code, "good", "--param", os.fsdecode(b"a=\xff"), "--json")
    assert result.returncode == 2
    assert json.loads(result.stdout)["error"].startswith("argument --param: it is not valid text")
