"""Store a new version of a file that loadings read, or make an earlier one current again."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from workspaces.errors import Refusal
from workspaces.management.arguments import name_of
from workspaces.management.base import TierflowCommand, actor_of, add_actor, workspace_of
from workspaces.management.files import add_reading_options, reading_options, showing_progress
from workspaces.sources.uploads import Waivers, restore_version, save_upload, stored_line


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("name")
        parser.add_argument("file", type=Path, nargs="?")
        parser.add_argument("--restore", type=int, metavar="VERSION", help="make this version current, with no file")
        parser.add_argument(
            "--allow-data-loss", action="store_true", help="accept a file with no rows, or that lacks a column"
        )
        parser.add_argument(
            "--start-over", action="store_true", help="do not keep the current version's options and types"
        )
        add_actor(parser)
        add_reading_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        workspace, name, path = workspace_of(options, actor), options["name"], options["file"]
        if (path is None) == (options["restore"] is None):
            raise Refusal("Give either a file, or --restore with the number of an earlier version.")
        if path is None:
            version = restore_version(actor, workspace, name, options["restore"])
        else:
            waivers = Waivers(options["allow_data_loss"], options["start_over"])
            with showing_progress() as progress:
                version = save_upload(
                    actor, workspace, name, path, name_of(path), reading_options(options), progress, waivers
                )
        self.stdout.write(stored_line(version))
