"""List the checks of a run that have found rows, or save the rows of one."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from tasks.management.following import add_run, printable, run_of
from tasks.operations.check import rows_found
from tasks.runs.failed_checks import export_check, visible_checks
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand, actor_of, add_actor
from workspaces.management.output import atomic_write


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        add_run(parser)
        parser.add_argument("--check", type=int, metavar="ID", help="only this check")
        parser.add_argument("--to", type=Path, metavar="FILE", help="save the kept rows as .csv, .xlsx or .parquet")
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        run, path = run_of(options, actor := actor_of(options)), options["to"]
        checks = [each for each in visible_checks(actor, run) if options["check"] in (None, each.pk)]
        for each in checks:
            found = f"{rows_found(each.count)}, {each.kept:,} kept"
            self.stdout.write(printable(f"{each.pk}  {each.severity:<5}  {each.step}: {each} ({each.place}): {found}"))
        if not checks:
            problem = f"Run {run.pk} has no {'such ' * bool(options['check'])}failed check that you may see."
            if path or options["check"]:
                raise Refusal(problem)
            self.stdout.write(problem)
        elif path and len(checks) > 1:
            raise Refusal("Several checks found rows, so nothing was saved. Choose one with --check ID.")
        elif path:
            with atomic_write(path) as file:
                file.write(export_check(actor, checks[0], path.suffix.lower().removeprefix(".")).getbuffer())
            self.stdout.write(printable(f"Saved {path}."))
