"""Showing a run in a terminal: while it runs, and after it has ended."""

import re
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import datetime
from textwrap import indent
from typing import Any

from tasks.models import Run
from tasks.runs.report import run_report, waiting_for
from tasks.runs.waiting import wait_for, with_reconnect
from workspaces.management import process
from workspaces.management.base import TierflowCommand
from workspaces.models import User
from workspaces.models.user import SYSTEM_NAME
from workspaces.permissions import Action
from workspaces.utilities.phrases import counted

RUN_FAILED = 1


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=int, help="the run's id")


def run_of(options: dict[str, Any], actor: User) -> Run:
    return Run.objects.select_related("workspace").get_permitted(actor, Action.VIEW, pk=options["run"])


class RunCommand(TierflowCommand):
    def follow(self, reader: User, run: Run, as_json: bool) -> None:
        """Wait for the run, show it, and exit with 1 unless it succeeded."""
        actor = [] if reader.username == SYSTEM_NAME else [f"--as={reader.username}"]
        process.name_successor(["status", str(run.pk), "--wait", "--reconnect", *actor, *["--json"] * as_json])
        try:
            self.wait(run, as_json)
        except KeyboardInterrupt:
            self.stderr.write(f"Run {run.pk} continues. `tierflow cancel {run.pk}` stops it.")
            raise
        if self.show(reader, run, as_json) != Run.State.SUCCEEDED:
            sys.exit(RUN_FAILED)

    def wait(self, run: Run, quietly: bool) -> None:
        if sys.stderr.isatty() and not quietly:
            from tasks.management.progress import wait_with_progress

            wait_with_progress(run)
            return
        reported, ticks = "", 0

        def report_reason() -> None:
            nonlocal reported, ticks
            ticks += 1
            if (
                ticks % 4 == 0
                and not quietly
                and (reason := waiting_for(Run.objects.get(pk=run.pk))) not in ("", reported)
            ):
                self.stderr.write(reported := reason)

        wait_for(run.pk, report_reason)

    def show(self, reader: User, run: Run, as_json: bool, in_full: bool = False) -> str:
        report = with_reconnect(lambda: run_report(reader, Run.objects.select_related("workspace").get(pk=run.pk)))
        if as_json:
            self.print_json(report)
        else:
            self.stdout.write(printable("\n".join(lines_of(report, in_full))))
        return str(report["state"])


def printable(text: str) -> str:
    """Escape control characters, so that a value or a log cannot control the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def lines_of(report: dict[str, Any], in_full: bool) -> Iterator[str]:
    for entry in report["activities"]:
        name = entry["code"] if entry["dtp"] == report["dtp"] else f"{entry['dtp']}/{entry['code']}"
        name += f" (pass {entry['pass']})" if entry["pass"] else ""
        name += f" (reused from run {entry['reused']})" if entry["reused"] else ""
        yield f"{entry['state']:<10} {duration(entry):>9}  {name}"
        yield from (indent(detail, " " * 22) for detail in details_of(entry, in_full))
    for file in (each for each in report["files"] if not each["superseded"]):
        yield f"{'exported':<21} {file['path']} ({counted(file['rows'], 'row')})"
        for each in file["deliveries"]:
            receiver = f"the store {each['store']}" if each["store"] else each["recipient"]
            yield f"{'':<21} to {receiver}: {each['state']}. {each['note'] or ''}".rstrip()
    if any(entry["failed_checks"] for entry in report["activities"]):
        yield f"`tierflow checks {report['id']} --to rows.csv` saves the rows that a check found."
    state = report["state"] + " with warnings" * report["has_warnings"]
    yield f"Run {report['id']} of {report['dtp']} for {report['business_date']}: {state}."
    yield from filter(None, [report["error"] if report["state"] == Run.State.FAILED else "", report["waiting"]])


def duration(entry: dict[str, Any]) -> str:
    if not (entry["started"] and entry["finished"]):
        return ""
    seconds = (datetime.fromisoformat(entry["finished"]) - datetime.fromisoformat(entry["started"])).total_seconds()
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def details_of(entry: dict[str, Any], in_full: bool) -> Iterator[str]:
    yield from (f"warning: {warning}" for warning in entry["warnings"])
    if in_full:
        yield from (f"{name} = {each['value']}  ({each['origin']})" for name, each in entry["parameters"].items())
        yield from (f"{place}: {text.strip()}" for place, text in entry["code_as_run"].items())
        yield from (f"{place}: {count:,} rows" for place, count in entry["rows"].items())
        yield from (f"output {name} = {value}" for name, value in entry["outputs"].items())
        yield from (f"set {each['name']} = {each['value']}  ({each['scope']})" for each in entry["variables"])
    if entry["log"] and (in_full or entry["error"]):
        yield entry["log"].rstrip() if in_full else "\n".join(entry["log"].splitlines()[-10:])
    if entry["error"]:
        yield entry["error"]
