"""Rename a dataset, a column, a DTP or a connection, with everything that refers to it."""

from argparse import ArgumentParser
from difflib import unified_diff
from typing import Any

from tasks.renaming import renames
from workspaces.management.base import TierflowCommand, actor_of, add_actor, workspace_of


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace", metavar="WORKSPACE")
        kinds = ("dataset", "column", "dtp", "connection")
        parser.add_argument("kind", choices=kinds, help="a connection is renamed in all workspaces")
        parser.add_argument("old", metavar="OLD", help="the present name; for a column, DATASET.COLUMN")
        parser.add_argument("new", metavar="NEW")
        parser.add_argument("--dry-run", action="store_true", help="show the changes, and make none")
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        workspace, wanted = (
            workspace_of(options, actor),
            renames.Rename(options["kind"], options["old"], options["new"]),
        )
        if is_connection := options["kind"] == "connection":
            plan = renames.review_connection(actor, wanted.old, wanted.new)
        else:
            plan = renames.review(actor, workspace, wanted)
        for place, before, after in plan.edits:
            lines = list(unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=0))[2:]
            self.stdout.write("\n".join([f"{place}:", *(f"  {line}" for line in lines if not line.startswith("@@"))]))
        for sentence in plan.remaining:
            self.stdout.write(f"Warning: {sentence}")
        if options["dry_run"]:
            self.stdout.write("Nothing was changed.")
        elif is_connection:
            self.stdout.write(renames.rename_connection(actor, wanted.old, wanted.new, plan.fingerprint).done)
        else:
            self.stdout.write(renames.rename(actor, workspace, wanted, plan.fingerprint, self.show_wait).done)
