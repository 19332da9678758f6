"""Which activities a run would reuse if it started now, and why the others would run."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field

from tasks.planning.context import stored_variables_of
from tasks.planning.plan import Block, Node, Plan
from tasks.runs.context import RunContext
from tasks.runs.fingerprints import UnknownValue, activity_key, fingerprint_of
from tasks.transaction.record import from_receipt
from variables.scope import LATER, SCOPE_DEPTH, Scope, Variable, call_arguments, launch_arguments, start_parameters
from workspaces.errors import Refusal
from workspaces.locking.resources import Resources
from workspaces.warehouse.results import KeptResult, kept_results

DECIDED_LATER = "It depends on a value that is known only during the run."


@dataclass(frozen=True, slots=True)
class Forecast:
    dtp: str
    code: str
    reused: int | None
    """The run whose result would be kept."""
    reason: str
    """Why the activity would run, or could."""


@dataclass
class ForecastScope(Scope):
    """The variables of one DTP, as far as its parameters and the reused results determine them."""

    context: RunContext
    variables: ChainMap[str, Variable]
    """One map for this DTP and for each of its callers, followed by the stored variables."""
    outputs: dict[tuple[str, str], Variable] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.times = self.context.times

    @property
    def dtps(self) -> list[MutableMapping[str, Variable]]:
        return self.variables.maps[:-1]

    def inherited(self, name: str) -> Variable | None:
        return self.variables.get(name)

    def schema(self, workspace: str) -> str | None:
        return self.context.schemas.get(workspace)

    def stored_global(self, name: str) -> Variable | None:
        return self.context.read_global(name)

    def cross_node(self, source: str, output: str) -> Variable:
        return self.outputs.get((source, output), LATER)


def forecast(context: RunContext, plan: Plan) -> list[Forecast]:
    """Return an entry for each enabled activity, in list order. The run need not be saved."""
    run = context.run
    outside = ForecastScope(context, ChainMap(stored_variables_of(run.workspace, run.environment)))
    return list(Forecaster(context, plan).of_dtp(plan.root, launch_arguments(run.parameters), outside))


class Forecaster:
    def __init__(self, context: RunContext, plan: Plan) -> None:
        self.context, self.plan = context, plan
        keys = {activity_key(context, block.dtp, node.code) for block in plan.blocks for node in block.nodes}
        self.results = kept_results(keys)
        self.changed: dict[str, str] = {}
        """The labels of the datasets that would be written before the current activity, each with its writer."""

    def of_dtp(self, block: Block, given: Mapping[str, Variable], outer: ForecastScope) -> Iterator[Forecast]:
        declared = self.context.definition(block.dtp).frozen.dtp.parameters
        try:
            parameters = start_parameters(block.dtp, declared, given, outer, is_call=bool(outer.dtps))
        except Refusal:
            parameters = dict.fromkeys(declared, LATER)
        scope = ForecastScope(self.context, outer.variables.new_child(parameters))
        for node in block.nodes:
            if node.kind == "gate" or node.is_disabled:
                continue
            activity = self.context.definition(block.dtp).activities.get(node.code)
            if node.kind == "activity":
                yield self.of_activity(block.dtp, node, scope)
            elif node.kind == "call" and activity and activity.call and not activity.condition.strip():
                arguments = activity.call.parameters
                try:
                    passed = call_arguments(node.code, arguments, scope)
                except Refusal:
                    passed = dict.fromkeys(arguments, LATER)
                yield from self.of_dtp(self.plan.blocks[node.block or 0], passed, scope)
            else:
                yield from self.inside(node, f"It is decided during the run, inside {node.name}.")
                self.assume_run(node, scope)

    def inside(self, container: Node, reason: str) -> Iterator[Forecast]:
        block = self.plan.blocks[container.block or 0]
        for node in (node for node in block.nodes if node.kind != "gate" and not node.is_disabled):
            if node.kind == "activity":
                yield Forecast(block.dtp, node.code, None, node.reuse if isinstance(node.reuse, str) else reason)
            else:
                yield from self.inside(node, reason)

    def of_activity(self, dtp: str, node: Node, scope: ForecastScope) -> Forecast:
        result = self.result_for(dtp, node, scope)
        if isinstance(result, str):
            self.assume_run(node, scope)
            return Forecast(dtp, node.code, None, result)
        outcome = from_receipt(result.receipt)
        used, assigned = tuple(outcome.globals_used), outcome.record.get("outputs", {})
        for name, spec in self.context.definition(dtp).activities[node.code].outputs.items():
            found = Variable(assigned[name], "", used) if name in assigned else Variable(spec.default, "")
            scope.outputs[node.code, name] = found
        for variable in outcome.record.get("variables", ()):
            for variables in scope.dtps[: SCOPE_DEPTH[variable["scope"]]]:
                variables[variable["name"]] = Variable(variable["value"], "", used)
        return Forecast(dtp, node.code, result.run, "")

    def result_for(self, dtp: str, node: Node, scope: ForecastScope) -> KeptResult | str:
        """Return the result that would be reused, or the reason why there is none."""
        run = self.context.run
        if run.force or run.is_debug:
            return "This run reuses nothing."
        if isinstance(node.reuse, str):
            return node.reuse
        if not (result := self.results.get(activity_key(self.context, dtp, node.code))):
            casts = "".join(
                f" It casts {name} to a date or time, which is repeatable only for a dataset's column that is not text."
                for name in node.reuse.cast_columns[:1]
            )
            return f"It has no earlier result that can be reused.{casts}"
        if labels := self.changed.keys() & node.resources.conflicting_labels():
            return f"{self.changed[min(labels)]} runs before it, and writes a dataset that it uses."
        try:
            fingerprint = fingerprint_of(self.context, dtp, node, scope, len(scope.dtps) > 1)
        except (UnknownValue, Refusal):
            return DECIDED_LATER
        if fingerprint != result.fingerprint:
            return f"Its code, values, settings or uploads differ from run {result.run}."
        return result if result.is_current else f"A dataset that it uses has changed since run {result.run}."

    def assume_run(self, node: Node, scope: ForecastScope) -> None:
        datasets = Resources.of(writes=[write for write in node.writes if not write.is_variable])
        self.changed |= dict.fromkeys(datasets.labels(), node.name)
        for variables in scope.dtps:
            variables.update({write.name: LATER for write in node.writes if write.is_variable})
