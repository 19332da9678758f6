"""List the files that loadings with new_only have put into a dataset, or let the next run load some of them again."""

from argparse import ArgumentParser
from typing import Any

from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment, workspace_of
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.sources.loaded_files import forget_files, loaded_files


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("dataset")
        parser.add_argument("paths", nargs="*", metavar="PATH", help="without any, the loaded files are listed")
        parser.add_argument("--connection", default="", metavar="NAME", help="only the files of this store")
        add_environment(parser)
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        workspace = workspace_of(options, actor)
        place = {"workspace": workspace, "environment": workspace.environment(options["env"])}
        dataset = Dataset.objects.get_permitted(actor, Action.VIEW, **place, code=options["dataset"])
        if options["paths"]:
            self.stdout.write(forget_files(actor, dataset, options["paths"], options["connection"]))
            return
        for file in loaded_files(dataset):
            if options["connection"] in ("", file.connection):
                self.stdout.write(f"{file.path}\t{file.connection}\trun {file.run}")
