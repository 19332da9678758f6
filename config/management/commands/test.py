"""Run the tests in a workspace's file or folder. It needs no installation, and changes none."""

import logging
import sys
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from textwrap import indent
from typing import Any

from celery import current_app
from django.conf import settings
from django.db import connections

from config import databases, programs
from config.home import Home
from config.servers import postgres, stores
from config.servers.supervisor import supervising
from tasks.documents.errors import Place
from tasks.execution.process.worker_process import this_process
from tasks.execution.worker.step_loop import work_on
from tasks.management.following import printable
from tasks.models import DtpTestResult
from tasks.scheduler.sweep import sweep
from tasks.testing.findings import entry_of, lines_of
from tasks.testing.junit import Case, junit_xml
from tasks.testing.running import active_runs, read_again, start_tests
from tasks.workspace_file.locating import Locator
from tasks.workspace_file.opening import open_path
from tasks.workspace_file.schema import WorkspaceFile
from tasks.workspace_file.stand_ins import import_for_tests, parse_for_tests
from workspaces.errors import Refusal, suggestion
from workspaces.management.base import TierflowCommand, add_json
from workspaces.management.process import REFUSED
from workspaces.models import User
from workspaces.utilities.phrases import counted

FAILED = 1


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, metavar="FILE|FOLDER")
        parser.add_argument(
            "--only", action="append", default=[], metavar="DTP[/TEST]", help="run these tests; * stands for any text"
        )
        parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML")
        add_json(parser)

    def check_home(self) -> None:
        if not settings.IS_THROWAWAY:
            raise Refusal("Tests need a process of their own. Start them with `tierflow test`.")
        Home(settings.HOME).create()

    def handle(self, *args: Any, path: Path, only: list[str], junit: Path | None, **options: Any) -> None:
        logging.disable(logging.INFO)
        locator, cases = open_path(path), list[Case]()
        file = parse_for_tests(locator)
        chosen = chosen_tests(file, only)
        # An unwritable report is refused before the work, and an earlier one cannot be taken for this one.
        write_report(junit, junit_xml(file.workspace, cases))
        with self.installation():
            workspace = import_for_tests(file, locator).workspace
            for dtp in workspace.dtps.filter(code__in=chosen).order_by("code"):
                for started in start_tests(User.system(), dtp, chosen[dtp.code]):
                    cases.append(case := case_of(worked_off(started), path, locator))
                    if not options["json"]:
                        self.show(case)
        write_report(junit, junit_xml(workspace.code, cases))
        states = Counter(case.result.state for case in cases)
        if options["json"]:
            self.print_json(
                {"tests": [entry_of(case.result) | {"file": case.file, "line": case.line} for case in cases]}
            )
        else:
            summary = ", ".join(f"{count:,} {state}" for state, count in sorted(states.items()))
            self.stdout.write(f"{counted(len(cases), 'test')}: {summary}." if cases else f"{path} has no tests.")
        if states.keys() - {"passed"}:
            sys.exit(REFUSED if "invalid" in states else FAILED)

    @contextmanager
    def installation(self) -> Iterator[None]:
        """Run PostgreSQL alone. This process is the only worker, so its messages need not leave it."""
        current_app.conf.broker_url = "memory://localhost"
        programs.provide(self.stderr.write)
        with supervising(Home(settings.HOME)) as supervisor:
            stores.start_postgres(supervisor)
            databases.upgrade()
            postgres.restrict_logins(supervisor.home)
            worker = this_process()
            try:
                yield
            finally:
                worker.is_leaving = True
                logging.disable(logging.WARNING)
                connections.close_all()

    def show(self, case: Case) -> None:
        result = case.result
        self.stdout.write(f"{result.state if result.state == 'passed' else result.state.upper():<8}{result}")
        if result.state != "passed":
            for line in f"{case.text}\n{indent(result.log, '> ')}".splitlines():
                self.stdout.write(f"    {printable(line)}")


def chosen_tests(file: WorkspaceFile, patterns: list[str]) -> dict[str, list[str]]:
    """Return the codes of the tests to run, by DTP."""
    names = [f"{dtp.code}/{test.code}" for dtp in file.dtps for test in dtp.tests]
    matched = set[str]()
    for pattern in patterns or ["*"]:
        # A code may have square brackets.
        whole = (pattern if "/" in pattern else f"{pattern}/*").replace("[", "[[]")
        if not (found := [name for name in names if fnmatchcase(name, whole)]) and patterns:
            raise Refusal(f"No test matches {pattern}.{suggestion(pattern, names) or ' Write it as DTP or DTP/TEST.'}")
        matched.update(found)
    chosen: dict[str, list[str]] = {}
    for dtp, _, test in (name.partition("/") for name in matched):
        chosen.setdefault(dtp, []).append(test)
    return chosen


def worked_off(result: DtpTestResult) -> DtpTestResult:
    run = active_runs().filter(pk=result.run_id or 0)
    while run.exists():
        work_on(this_process(), result.run_id or 0)
        if not run.filter(steps__state="ready").exists() and run.exists():
            sweep(lambda: ())
            time.sleep(0.05)
    return read_again([result])[0]


def case_of(result: DtpTestResult, path: Path, locator: Locator) -> Case:
    tests = locator.path_of(Place(result.dtp.code, path=("tests",))) or ()
    start = (*tests, locator.index(tests)[result.code])

    def place(*steps: str | int) -> tuple[str, int]:
        line, file = locator.locate((*start, *steps))
        return str(path / file if file else path), line

    texts = ("{}, line {}: ".format(*place(*each["path"])) + "\n".join(lines_of(each)) for each in result.findings)
    return Case(result, *place(), "\n".join(texts))


def write_report(path: Path | None, content: bytes) -> None:
    try:
        if path:
            path.write_bytes(content)
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}.") from None
