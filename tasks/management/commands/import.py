"""Create or update a workspace from its file, all or nothing."""

import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from tasks.workspace_file.importing import import_workspace
from tasks.workspace_file.reader import MAX_BYTES
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand, actor_of, add_actor

MAX_WARNINGS = 100


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=str, metavar="FILE", help="a workspace file, or - for standard input")
        parser.add_argument("--allow-data-loss", action="store_true", help="confirm changes of columns that lose data")
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        source, actor = read(options["file"]), actor_of(options)
        report = import_workspace(actor, source, allow_data_loss=options["allow_data_loss"], on_wait=self.show_wait)
        for line in report.changes or [f"Nothing changed: the workspace {report.workspace} already matches the file."]:
            self.stdout.write(line)
        for warning in report.warnings[:MAX_WARNINGS]:
            self.stdout.write(f"Warning: {warning}")
        if len(report.warnings) > MAX_WARNINGS:
            self.stdout.write(f"There are {len(report.warnings) - MAX_WARNINGS:,} more warnings.")


def read(name: str) -> bytes:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"Cannot read {name}: {error.strerror}.") from None
