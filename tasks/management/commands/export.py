"""Print a workspace's file, or write it as a folder. It contains no secrets or controlled values."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from tasks.workspace_file.exporting import export_folder, export_workspace
from tasks.workspace_file.folder.layout import NOTES
from tasks.workspace_file.report import first_of
from workspaces.management.base import TierflowCommand, actor_of, add_actor, workspace_of
from workspaces.utilities.phrases import counted

MAX_NAMED = 50


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace", metavar="WORKSPACE")
        parser.add_argument("--to", type=Path, metavar="FOLDER", help="write or update a folder, for Git")
        parser.add_argument("--overwrite", action="store_true", help="replace edits there that were never imported")
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor, folder = actor_of(options), options["to"]
        workspace = workspace_of(options, actor)
        if not folder:
            self.stdout.write(export_workspace(actor, workspace))
            return
        update = export_folder(actor, workspace, folder, options["overwrite"])
        lines = []
        for verb, all_names in (("Wrote", update.written), ("Removed", update.removed)):
            names = sorted(name for name in all_names if not name.startswith(f"{NOTES}/"))
            lines += [f"{verb} {name}" for name in names[:MAX_NAMED]]
            lines += [f"{verb} {counted(len(names) - MAX_NAMED, 'more file')}."] * (len(names) > MAX_NAMED)
        if update.kept:
            lines.append("Kept the folder's edits of these, which were never imported. --overwrite replaces them.")
            lines += first_of([f"  {each}" for each in update.kept], MAX_NAMED, "  There are {} more.")
        for line in lines or [f"Nothing changed: {folder} already matches the workspace {workspace}."]:
            self.stdout.write(line)
