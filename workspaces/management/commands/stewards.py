"""List, add or remove the stewards of a dataset, who may load and edit its rows."""

from argparse import ArgumentParser
from typing import Any

from workspaces.accounts.members import display_name, find_member
from workspaces.accounts.stewards import change_stewards, stewards_of
from workspaces.errors import NotFound
from workspaces.management.base import TierflowCommand, actor_of, add_actor, workspace_of


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("dataset")
        for name in ("--add", "--remove"):
            parser.add_argument(name, action="append", default=[], metavar="NAME", help="a user, or 'group NAME'")
        add_actor(parser)

    def handle(self, *args: Any, dataset: str, add: list[str], remove: list[str], **options: Any) -> None:
        actor = actor_of(options)
        workspace = workspace_of(options, actor)
        if not workspace.datasets.filter(code=dataset).exists():
            raise NotFound(f"There is no dataset {dataset}.")
        if add or remove:
            added, removed = (list(map(find_member, names)) for names in (add, remove))
            lines = change_stewards(actor, workspace, dataset, added, removed) or ["Nothing changed."]
        else:
            lines = list(map(display_name, stewards_of(workspace, dataset)))
        for line in lines:
            self.stdout.write(line)
