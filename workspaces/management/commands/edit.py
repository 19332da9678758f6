"""Add, change and delete rows of a dataset that has a key, as one change that a JSON file describes."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from workspaces.edits.saving import require_savable, review_edit, save_edit
from workspaces.edits.spec import parse_edit
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment, workspace_of
from workspaces.management.files import showing_progress
from workspaces.models import Dataset
from workspaces.permissions import Action


class Command(TierflowCommand):
    # The options are keys of the file, which is the API's request.
    interface = "api"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("dataset")
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="print the difference, and change nothing")
        add_environment(parser)
        add_actor(parser)

    def handle(self, *args: Any, file: Path, dry_run: bool, **options: Any) -> None:
        actor = actor_of(options)
        workspace = workspace_of(options, actor)
        place = {"workspace": workspace, "environment": workspace.environment(options["env"])}
        dataset = Dataset.objects.get_permitted(actor, Action.WRITE, **place, code=options["dataset"])
        try:
            edit = parse_edit(file.read_bytes())
        except OSError as error:
            raise Refusal(f"Cannot read {file}: {error.strerror}.") from None
        if dry_run:
            lines = require_savable(review_edit(actor, dataset, edit)).describe_changes()
        else:
            with showing_progress() as progress:
                lines = save_edit(actor, dataset, edit, lambda reason: progress(reason, 0))
        self.stdout.write("\n".join(lines) or "The rows have these values already.")
