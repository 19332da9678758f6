"""Create or update a workspace from its file or folder, all or nothing."""

import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from tasks.management.following import printable
from tasks.workspace_file.importing import import_workspace
from tasks.workspace_file.opening import open_content, open_path
from tasks.workspace_file.reader import MAX_BYTES
from workspaces.management.base import TierflowCommand, actor_of, add_actor

SWITCHES = {
    "dry_run": "show the difference, and change nothing",
    "strict": "refuse a file that has warnings",
    "prune": "remove what the file does not have",
    "overwrite": "undo changes that others have made since the export",
    "allow_data_loss": "confirm changes that lose values, rows or runs",
}


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", type=str, metavar="FILE", help="a workspace's file, folder or archive, or - for standard input"
        )
        for name, purpose in SWITCHES.items():
            parser.add_argument(f"--{name.replace('_', '-')}", action="store_true", help=purpose)
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        name, switches = options["file"], {name: options[name] for name in SWITCHES}
        source = open_content(sys.stdin.buffer.read(MAX_BYTES + 1)) if name == "-" else open_path(Path(name))
        report = import_workspace(actor_of(options), source, on_wait=self.show_wait, **switches)
        self.stdout.write(printable("\n".join(report.lines())))
        if report.refusal:
            self.stdout.flush()
            raise report.refusal
