"""Close rows by their values, so that nothing can change them. Without a name, list the locks."""

from argparse import ArgumentParser
from typing import Any
from zoneinfo import ZoneInfo

from workspaces.datasets.row_locks import covered_by, in_force, lock_rows, parse_conditions, tables_of
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment, workspace_of
from workspaces.models import Workspace
from workspaces.utilities.phrases import listed


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("name", nargs="?")
        parser.add_argument(
            "--where", action="extend", nargs="+", default=[], metavar="COLUMN=VALUE", help="the values of closed rows"
        )
        parser.add_argument(
            "--dataset", action="append", default=[], metavar="CODE", help="default: all that have those columns"
        )
        parser.add_argument("--reason", default="", help="why the rows are closed")
        add_environment(parser)
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        workspace = workspace_of(options, actor)
        environment = workspace.environment(options["env"])
        if options["name"] is None and not (options["where"] or options["dataset"] or options["reason"]):
            self.list_locks(workspace, environment)
            return
        if not (options["name"] and options["where"] and options["reason"]):
            raise Refusal("A lock needs a name, --where COLUMN=VALUE and --reason TEXT.")
        where = parse_conditions(options["where"])
        _, lines = lock_rows(
            actor, workspace, environment, options["name"], where, options["reason"], options["dataset"], self.show_wait
        )
        self.stdout.write("\n".join(lines))

    def list_locks(self, workspace: Workspace, environment: str) -> None:
        tables, zone = tables_of(workspace, environment), ZoneInfo(workspace.timezone)
        for lock in in_force(workspace, environment).select_related("closed_by").order_by("pk"):
            self.stdout.write(
                f"{lock}: {lock.condition} in {listed(covered_by(lock, tables), 20) or 'no dataset'}. "
                f"Closed by {lock.closed_by} on {lock.closed_at.astimezone(zone):%Y-%m-%d %H:%M}: {lock.reason}"
            )
