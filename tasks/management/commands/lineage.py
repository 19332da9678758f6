"""Show what a dataset or a column is made from, and what is made from it."""

import json
from argparse import ArgumentParser
from typing import Any

from tasks.lineage.hops import Hop
from tasks.lineage.report import describe_hops, through
from tasks.lineage.walking import Lineage
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment, add_json, workspace_of

HEADINGS = {"upstream": "What {} is made from:", "downstream": "What is made from {}:"}


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("name", metavar="DATASET[.COLUMN]")
        parser.add_argument("--only", choices=list(HEADINGS), help="show one direction")
        add_environment(parser)
        add_json(parser)
        add_actor(parser)

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        actor = actor_of(options)
        workspace = workspace_of(options, actor)
        lineage = Lineage(actor, workspace, workspace.environment(options["env"]))
        reached = lineage.around(lineage.find(name), options["only"])
        if options["json"]:
            report = {"hops": describe_hops(lineage, reached), "elsewhere": lineage.elsewhere}
            self.stdout.write(json.dumps(report, default=lambda moment: moment.isoformat()))
            return
        for direction in [options["only"]] if options["only"] else HEADINGS:
            lines = [line_of(each.hop, workspace.code) for each in reached if each.direction == direction]
            lines += [lineage.elsewhere] if direction == "downstream" and lineage.elsewhere else []
            self.stdout.write("\n  ".join([HEADINGS[direction].format(name), *(lines or ["Nothing."])]))


def line_of(hop: Hop, home: str) -> str:
    ends = " <- ".join(point.describe(home) for point in (hop.target, hop.source) if point)
    way = f"[{'' if hop.target else 'read by '}{through(hop, home)}]" if hop.place else ""
    return "  ".join(filter(None, [ends, way, "; ".join(hop.expressions), hop.hidden]))
