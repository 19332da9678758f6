"""Store a new version of a file that loadings read."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from workspaces.files.uploads import save_upload, stored_line
from workspaces.management.base import TierflowCommand, actor_of, add_actor, workspace_of
from workspaces.management.files import add_reading_options, reading_options, showing_progress


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("name")
        parser.add_argument("file", type=Path)
        add_actor(parser)
        add_reading_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        workspace, path = workspace_of(options, actor), options["file"]
        with showing_progress() as progress:
            version = save_upload(
                actor, workspace, options["name"], path, path.name, reading_options(options), progress
            )
        self.stdout.write(stored_line(version))
