"""Save the files that a run has exported."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from tasks.management.following import add_run, printable, run_of
from tasks.runs.files import content_to_download, visible_files
from workspaces.errors import Refusal, suggestion
from workspaces.files.storage import content
from workspaces.management.base import TierflowCommand, actor_of, add_actor
from workspaces.management.output import atomic_write


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        add_run(parser)
        parser.add_argument("paths", nargs="*", metavar="PATH", help="the files, as `status` names them (default: all)")
        parser.add_argument("--to", type=Path, default=Path(), metavar="FOLDER", help="default: the current folder")
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        run = run_of(options, actor := actor_of(options))
        files = list(visible_files(actor, run).filter(step__superseded=False))
        known = {file.path for file in files}
        if unknown := sorted(set(options["paths"]) - known):
            raise Refusal(f"Run {run.pk} has no file {unknown[0]}.{suggestion(unknown[0], known)}")
        if not files:
            raise Refusal(f"Run {run.pk} has exported no file that you may see.")
        wanted = {}
        for file in (file for file in files if file.path in (options["paths"] or known)):
            if (path := options["to"] / file.name) in wanted:
                raise Refusal(f"Several files are named {file.name}. Name one path, or download them in the browser.")
            if path.exists():
                raise Refusal(f"{path} exists, so nothing was saved. Move it away, or choose another folder.")
            wanted[path] = file
        for path, file in wanted.items():
            with atomic_write(path) as saved:
                saved.writelines(content(content_to_download(actor, file)))
            self.stdout.write(printable(f"Saved {path}."))
