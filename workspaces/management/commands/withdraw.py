"""Take rows out of a dataset's reporting copy, as a change that can be undone."""

from argparse import ArgumentParser
from typing import Any

from workspaces.datasets.withdrawing import requested_rows, withdraw
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment, workspace_of
from workspaces.management.row_filter import add_row_filter
from workspaces.models import Dataset
from workspaces.permissions import Action


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("dataset")
        add_row_filter(parser)
        parser.add_argument("--all", action="store_true", help="all rows, in place of a filter")
        parser.add_argument("--typology", default="", help="only from this part")
        parser.add_argument("--comment", default="", help="why, for the history")
        add_environment(parser)
        add_actor(parser)

    def handle(self, **options: Any) -> None:
        actor = actor_of(options)
        workspace = workspace_of(options, actor)
        place = {"workspace": workspace, "environment": workspace.environment(options["env"])}
        dataset = Dataset.objects.get_permitted(actor, Action.VIEW, **place, code=options["dataset"])
        rows = requested_rows(options["column"], options["test"], options["value"], options["all"])
        self.stdout.write(withdraw(actor, dataset, rows, options["typology"], options["comment"]))
