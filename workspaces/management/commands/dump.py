"""Write a dataset's rows, or a query's, to a CSV, XLSX or Parquet file."""

from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import Any

from workspaces.datasets.history.as_of import query_as_of, requested_moment
from workspaces.datasets.row_filters import requested_selection
from workspaces.errors import Refusal
from workspaces.exports.exporting import dataset_query, export_rows
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment, add_moment, workspace_of
from workspaces.management.output import atomic_write
from workspaces.management.row_filter import add_row_filter
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.utilities.phrases import counted
from workspaces.warehouse.names import Site

SELECTION = ("column", "test", "value", "sort", "descending")


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.usage = "%(prog)s WORKSPACE (DATASET | --sql SQL) FILE [options]"
        parser.add_argument("workspace")
        parser.add_argument("dataset", nargs="?")
        parser.add_argument("file", type=Path, help="its name ends in .csv, .xlsx or .parquet")
        parser.add_argument("--sql", help="a read-only query")
        parser.add_argument("--typology", default="", help="only this part of the dataset")
        parser.add_argument("--reporting", action="store_true", help="the dataset's reporting copy")
        add_row_filter(parser)
        parser.add_argument("--sort", default="", metavar="COLUMN", help="the column to sort by (default: the key)")
        parser.add_argument("--descending", action="store_true")
        add_moment(parser)
        add_environment(parser)
        add_actor(parser)
        # Otherwise DATASET would be parsed as FILE when an option comes between them.
        parser.parse_args = parser.parse_intermixed_args  # type: ignore[method-assign]

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        workspace, path, query = workspace_of(options, actor), options["file"], options["sql"]
        environment = workspace.environment(options["env"])
        if bool(query) == bool(options["dataset"]):
            raise Refusal("Name a dataset or give --sql, but not both.")
        if query and (given := [name for name in (*SELECTION, "typology", "reporting") if options[name]]):
            raise Refusal(f"--{given[0]} applies to a dataset. With --sql, write it into the query.")
        moment = requested_moment(workspace, options["as_of"], options["before_run"])
        if query:
            query = query_as_of(Site.of(workspace, environment), query, moment)
        else:
            place = {"workspace": workspace, "environment": environment, "code": options["dataset"]}
            dataset = Dataset.objects.get_permitted(actor, Action.VIEW, **place)
            selection = replace(requested_selection(*(options[name] for name in SELECTION)), as_of=moment)
            query = dataset_query(dataset, options["typology"], options["reporting"], selection)
        with atomic_write(path) as file:
            count = export_rows(actor, workspace, environment, query, path.suffix[1:].lower(), file)
        self.stdout.write(f"Wrote {counted(count, 'row')} to {path}.")
