"""Print a DTP's order, what runs together, why an activity waits, and what would be reused."""

from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from tasks.management.following import printable
from tasks.management.launch_options import add_choices, add_dtp, add_times, dtp_of, parameters_of, times_of
from tasks.planning.explanation import describe, waits, waves
from tasks.planning.plan import Block, Plan
from tasks.runs.context import RunContext
from tasks.runs.forecast import Forecast, forecast
from tasks.runs.launching import Launch, draft_run
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        for add in (add_dtp, add_choices, add_times, add_environment, add_actor):
            add(parser)
        parser.add_argument("--reasons", action="store_true", help="say why each activity would not be reused")

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        dtp = dtp_of(options, actor)
        times = times_of(options, dtp.workspace.timezone)
        request = Launch(options["env"], times, parameters_of(options), options["only"], force=options["force"])
        context = RunContext(draft_run(actor, dtp, request)[0])
        plan = context.make_plan()
        lines = [*lines_of(plan, plan.root, ""), *reuse_lines(forecast(context, plan), context.dtp, options["reasons"])]
        self.stdout.write(printable("\n".join(lines)) or f"{dtp} has no activities.")


def reuse_lines(entries: list[Forecast], own: str, with_reasons: bool) -> Iterator[str]:
    named = [(entry.code if entry.dtp == own else f"{entry.dtp}/{entry.code}", entry) for entry in entries]
    if reused := [name for name, entry in named if entry.reused]:
        yield f"Would be reused: {', '.join(reused)}"
    if with_reasons:
        yield from (f"Would run: {name}. {entry.reason}" for name, entry in named if not entry.reused)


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
