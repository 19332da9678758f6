"""Reopen the rows that a lock has closed."""

from argparse import ArgumentParser
from typing import Any

from workspaces.datasets.row_locks import find_lock, unlock_rows
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment, workspace_of


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("name")
        parser.add_argument("--reason", required=True, help="why the rows are reopened")
        add_environment(parser)
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        workspace = workspace_of(options, actor)
        lock = find_lock(workspace, workspace.environment(options["env"]), options["name"])
        self.stdout.write(unlock_rows(actor, lock, options["reason"], self.show_wait))
