"""Load a CSV, TSV, XLSX or Parquet file into a dataset, which is created if necessary."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from workspaces.loads.loading import Load, load_file
from workspaces.management.arguments import name_of
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment, workspace_of
from workspaces.management.files import add_reading_options, reading_options, showing_progress


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("dataset")
        parser.add_argument("file", type=Path)
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument("--append", action="store_true", help="keep the dataset's rows")
        mode.add_argument(
            "--replace-by", metavar="COLUMNS", help="replace only rows whose values in these columns occur in the file"
        )
        parser.add_argument("--typology", default="", help="the part that the rows go into")
        parser.add_argument("--allow-data-loss", action="store_true", help="let a file with no rows replace the rows")
        add_environment(parser)
        add_actor(parser)
        add_reading_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        workspace, path = workspace_of(options, actor), options["file"]
        load = Load(
            workspace,
            workspace.environment(options["env"]),
            options["dataset"],
            options["typology"],
            options["append"],
            () if options["replace_by"] is None else (options["replace_by"],),
            options["allow_data_loss"],
        )
        with showing_progress() as progress:
            lines = load_file(actor, load, path, name_of(path), reading_options(options), progress)
        self.stdout.write("\n".join(lines))
