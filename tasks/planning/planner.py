"""From frozen definitions to a plan."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Self

from tasks.planning.data_flow import EarlyReader, OrderNotSet, by_data_flow, early_readers
from tasks.planning.graph import link
from tasks.planning.order import Entry, list_order
from tasks.planning.plan import RUN_VARIABLES, Block, Node, Plan, stored_variables
from tasks.planning.resource_usage import ResourceUsage
from tasks.planning.static_scope import PlanningContext, StaticScope
from tasks.schema.code import variables_set
from tasks.schema.spec import MAX_CALL_DEPTH, ActivitySpec, FrozenDtp
from variables.scope import LATER, Variable, call_arguments, launch_arguments, start_parameters
from workspaces.errors import Refusal
from workspaces.locking.resources import Resource

MAX_NODES = 200_000

Known = Mapping[str, Variable]


def make_plan(
    dtps: Mapping[str, FrozenDtp],
    root: str,
    planning_context: PlanningContext,
    parameters: Mapping[str, str] | None = None,
    only: Collection[str] = (),
    stop_after: str = "",
) -> Plan:
    def planned(activities: Sequence[ActivitySpec]) -> Planner:
        return Planner(dtps, planning_context).add_root(root, activities, parameters or {})

    activities = every = dtps[root].dtp.activities
    if missing := {*only, *filter(None, [stop_after])} - {activity.code for activity in every}:
        raise Refusal(f"{min(missing)} was chosen for this run, but {root} no longer has it. Start a new run.")
    if stop_after:
        codes = planned(every).plan.codes_in_order()
        only = set(codes[: codes.index(stop_after) + 1]).intersection(only or codes)
    if only or stop_after:
        activities = tuple(activity for activity in every if activity.code in only)
    planner = planned(activities)
    # A writer that was not chosen still shows which order the author intended.
    in_whole = planned(every).early_readers if planner.early_readers and activities != every else planner.early_readers
    for dtp in (dtp for dtp in planner.early_readers if dtp in in_whole):
        raise OrderNotSet(in_whole[dtp])
    return planner.plan


def assignments(activities: Sequence[ActivitySpec]) -> set[tuple[str, str]]:
    """Return each variable that Set Variables sets, with its scope."""
    return {(field.variable, field.scope) for activity in activities for field in variables_set(activity)}


class Planner:
    def __init__(self, dtps: Mapping[str, FrozenDtp], planning_context: PlanningContext) -> None:
        self.dtps = dtps
        self.assigned = frozenset(name for frozen in dtps.values() for name, _ in assignments(frozen.dtp.activities))
        self.planning_context = replace(planning_context, changing=planning_context.changing | self.assigned)
        self.outside = StaticScope(self.planning_context, {})
        self.early_readers: dict[str, EarlyReader] = {}
        """The first early reader of each DTP whose Order is not set."""
        self.loops = {code: {loop.code: loop for loop in frozen.dtp.loops} for code, frozen in dtps.items()}
        self.blocks: list[Block] = []
        self.called: dict[tuple[str, frozenset[tuple[str, str | None]]], int] = {}
        self.escapes: dict[str, set[str]] = {}
        self.node_count = 0
        self.depends_on_values = False

    @property
    def plan(self) -> Plan:
        stored = stored_variables(self.planning_context.schema)
        read_at_start = tuple(Resource(stored, name) for name in sorted(self.outside.asked))
        return Plan(self.blocks, self.assigned, read_at_start, self.depends_on_values)

    def add_root(self, dtp: str, activities: Sequence[ActivitySpec], parameters: Mapping[str, str]) -> Self:
        known = self.parameters_of(dtp, launch_arguments(parameters), self.outside, is_call=False)
        self.add_dtp(dtp, activities, known, (dtp,))
        return self

    def add_dtp(self, dtp: str, activities: Sequence[ActivitySpec], known: Known, callers: tuple[str, ...]) -> int:
        block = self.add_block(dtp, list_order(activities), known, callers)
        is_unset = self.dtps[dtp].dtp.order is None
        if is_unset and (found := next(early_readers(self.blocks, self.blocks[block], set()), None)):
            self.early_readers.setdefault(dtp, found)
        return block

    def parameters_of(self, dtp: str, given: Known, outer: StaticScope, *, is_call: bool) -> Known:
        declared = self.dtps[dtp].dtp.parameters
        try:
            values = start_parameters(dtp, declared, given, outer, is_call=is_call)
        except Refusal:
            # The run reports this error later, when it reaches this point.
            values, self.depends_on_values = dict.fromkeys(declared, LATER), True
        return {**outer.known, **{name: LATER if name in self.assigned else value for name, value in values.items()}}

    def add_block(self, dtp: str, entries: Sequence[Entry], known: Known, callers: tuple[str, ...]) -> int:
        self.node_count += len(entries)
        if self.node_count > MAX_NODES:
            raise Refusal(
                f"With its calls, {callers[0]} has more than {MAX_NODES:,} activities. Use a loop or split it."
            )
        nodes = [(self.loop_node if each.loop else self.activity_node)(dtp, each, known, callers) for each in entries]
        if self.dtps[dtp].dtp.order == "data_flow":
            nodes = by_data_flow(dtp, nodes)
        self.blocks.append(Block(dtp, link(nodes, self.dtps[dtp].dtp.overlap_levels)))
        return len(self.blocks) - 1

    def loop_node(self, dtp: str, entry: Entry, known: Known, callers: tuple[str, ...]) -> Node:
        loop, usage = self.loops[dtp][entry.loop or ""], ResourceUsage(self.planning_context, known)
        inside = {**known, **usage.read_loop(loop)}
        # A while loop evaluates its condition before each pass, so it has no stored decision.
        usage.decides_on = tuple(usage.reads) if loop.kind != "while" else ()
        block = self.add_block(dtp, [Entry((member,)) for member in entry.members], inside, callers)
        for member in self.blocks[block].nodes:
            usage.include(member)
        after = tuple({code: None for member in entry.members for code in member.after})
        members = tuple(member.code for member in entry.members)
        return self.filled_in(usage, Node("loop", loop.code, entry.level, after=after, members=members, block=block))

    def activity_node(self, dtp: str, entry: Entry, known: Known, callers: tuple[str, ...]) -> Node:
        activity, usage = entry.members[0], ResourceUsage(self.planning_context, known)
        node = Node("call" if activity.call else "activity", activity.code, activity.level, after=activity.after)
        if not activity.enabled:
            return replace(node, is_disabled=True)
        node.reuse = usage.read_activity(activity, self.dtps[dtp], self.loops[dtp])
        node.uploads = tuple(name for spec in activity.loadings for name in spec.loading().uploads_read)
        if call := activity.call:
            given = dict.fromkeys(call.parameters, LATER)
            with usage.deferring_errors():
                given = call_arguments(activity.code, call.parameters, usage.scope)
            inside = self.parameters_of(call.dtp, given, usage.scope, is_call=True)
            node.block = self.called_block(call.dtp, inside, callers)
            for inner in self.blocks[node.block].nodes:
                usage.include(inner)
            # Variables that stay inside the called DTP do not affect the caller's other activities.
            escaping = self.escaping(call.dtp)
            usage.writes = {each for each in usage.writes if each.space != RUN_VARIABLES or each.name in escaping}
        return self.filled_in(usage, node)

    def filled_in(self, usage: ResourceUsage, node: Node) -> Node:
        self.depends_on_values |= usage.depends_on_values
        return usage.fill_in(node)

    def called_block(self, dtp: str, known: Known, callers: tuple[str, ...]) -> int:
        if dtp in callers:
            raise Refusal(f"The calls form a cycle: {' → '.join([*callers, dtp])}. Remove one of them.")
        if len(callers) > MAX_CALL_DEPTH:
            raise Refusal(f"The calls from {callers[0]} are nested deeper than {MAX_CALL_DEPTH}.")
        key = (dtp, frozenset((name, variable.text) for name, variable in known.items()))
        if key not in self.called:
            self.called[key] = self.add_dtp(dtp, self.dtps[dtp].dtp.activities, known, (*callers, dtp))
        return self.called[key]

    def escaping(self, dtp: str) -> set[str]:
        """Return the variables that a called DTP, or one below it, can set in its caller's scope."""
        if dtp not in self.escapes:
            activities = self.dtps[dtp].dtp.activities
            own = {name for name, scope in assignments(activities) if scope != "parent"}
            self.escapes[dtp] = own.union(*(self.escaping(each.call.dtp) for each in activities if each.call))
        return self.escapes[dtp]
