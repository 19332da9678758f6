"""Print a workspace's file. It contains no secrets or controlled values."""

from argparse import ArgumentParser
from typing import Any

from tasks.workspace_file.exporting import export_workspace
from workspaces.management.base import TierflowCommand, actor_of, add_actor, workspace_of


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace", metavar="WORKSPACE")
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        self.stdout.write(export_workspace(actor, workspace_of(options, actor)))
