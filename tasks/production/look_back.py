"""Finding the earlier run that provides an output whose activity is not part of the backfill."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tasks.models import Run
from tasks.planning.static_scope import StaticScope
from tasks.runs.context import RunContext
from tasks.runs.output_history import DtpParameters, attempt_in_history, declared_output
from tasks.schema.spec import ActivitySpec
from variables.scope import launch_arguments, start_parameters


@dataclass(frozen=True)
class Borrowed:
    """An output that a run reads but does not produce."""

    dtp: str
    activity: str
    output: str
    default: str | None
    parameters: frozenset[str]
    """The DTP parameters that its reader uses. The earlier run must agree on them."""


def borrowed_outputs(run: Run) -> list[Borrowed]:
    context = RunContext(run)
    definition, found = context.definition(context.dtp), []
    for reader in (each for code, each in definition.activities.items() if not run.only or code in run.only):
        used = frozenset(parameters_used(reader, definition.frozen.dtp.parameters))
        for entry in reader.parameters.values():
            dtp, _, code = (entry.source or "").rpartition("/")
            if entry.output and code and (dtp or (run.only and code not in run.only)):
                default = declared_output(context, dtp or context.dtp, code, entry.output).default
                found.append(Borrowed(dtp or context.dtp, code, entry.output, default, used))
    return list(dict.fromkeys(found))


def parameters_used(activity: ActivitySpec, declared: Collection[str]) -> Iterator[str]:
    for name, entry in activity.parameters.items():
        if entry.type == "local":
            value = f"${{{name}}}" if entry.value is None else entry.value
            yield from (each for each in declared if f"${{{each}}}" in value)


def source_of(run: Run, borrowed: Borrowed) -> Run | None:
    """Return the run that would provide the value now, or None if the default would be used."""
    step = attempt_in_history(run, borrowed.dtp, borrowed.activity, values_of(run, borrowed.parameters))
    is_assigned = step and (step.record or {}).get("outputs", {}).get(borrowed.output) is not None
    return step.run if step and is_assigned else None


def values_of(run: Run, names: Collection[str]) -> DtpParameters:
    if not names:
        return {}
    context = RunContext(run)
    scope = StaticScope(context.planning_context, {})
    declared = context.definition(context.dtp).frozen.dtp.parameters
    values = start_parameters(context.dtp, declared, launch_arguments(run.parameters), scope, is_call=False)
    return {name: (values[name].text or "", values[name].chosen) for name in names}
