"""Print a DTP's order, what runs together, and why an activity waits."""

from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from tasks.management.following import printable
from tasks.management.launch_options import add_choices, add_dtp, add_times, dtp_of, parameters_of, times_of
from tasks.planning.explanation import describe, waits, waves
from tasks.planning.plan import Block, Plan
from tasks.runs.context import RunContext
from tasks.runs.launching import Launch, draft_run
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        for add in (add_dtp, add_choices, add_times, add_environment, add_actor):
            add(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        dtp = dtp_of(options, actor)
        times = times_of(options, dtp.workspace.timezone)
        run, _ = draft_run(actor, dtp, Launch(options["env"], times, parameters_of(options), options["only"]))
        plan = RunContext(run).make_plan()
        self.stdout.write(printable("\n".join(lines_of(plan, plan.root, ""))) or f"{dtp} has no activities.")


def lines_of(plan: Plan, block: Block, margin: str) -> Iterator[str]:
    reasons, level = waits(block), None
    for position, node in enumerate(block.nodes):
        if node.kind == "gate":
            continue
        if node.level != level:
            yield f"{margin}Level {(level := node.level)}"
        calls = f" (calls {plan.blocks[node.block or 0].dtp})" if node.kind == "call" else ""
        remark = " (disabled)" if node.is_disabled else calls
        yield f"{margin}  {node.name}{remark}  {describe(reasons[position])}".rstrip()
        if node.kind == "loop":
            yield from lines_of(plan, plan.blocks[node.block or 0], f"{margin}    ")
    for wave in waves(block):
        if len(wave) > 1:
            yield f"{margin}Together: {', '.join(block.nodes[position].name for position in wave)}"
