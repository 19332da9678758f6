"""Resolving an activity's input parameters."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tasks.documents.pieces import Piece
from tasks.execution.activity.attempt import Attempt
from tasks.planning.planner import assignments
from tasks.schema.code import property_piece
from tasks.schema.spec import ActivitySpec
from variables.placeholders import Value
from variables.scope import Scope, Unresolved, resolve, values_for_code
from variables.spec import ParameterSpec
from workspaces.errors import Refusal

PLAIN_LOCAL = ParameterSpec()


@contextmanager
def explaining_own_variables(activity: ActivitySpec) -> Iterator[None]:
    try:
        yield
    except Unresolved as unresolved:
        if any(name == unresolved.name for name, _ in assignments([activity])):
            raise Refusal(
                f"${{{unresolved.name}}} has no value yet. The activity that sets a variable never sees the new value: "
                "use it in a later activity."
            ) from None
        raise


def resolve_inputs(attempt: Attempt, activity: ActivitySpec, pieces: Iterable[Piece], scope: Scope) -> dict[str, Value]:
    names = dict.fromkeys(name for piece in pieces for name in piece.names(activity.parameters))
    if not names:
        return {}
    specs = {name: activity.parameters.get(name, PLAIN_LOCAL) for name in names}
    # Cross-node parameters come last, as the look-back asks which DTP parameters the others used.
    order = sorted(names, key=lambda name: specs[name].type == "cross_node")
    with explaining_own_variables(activity):
        found = {name: resolve(name, specs[name], scope) for name in order if specs[name].type != "non_variable"}
    attempt.use({name: found[name] for name in names if name in found})
    if used := attempt.scope.dtp_parameters():
        attempt.record["dtp_parameters"] = used
    return values_for_code(found, specs)


def meets_condition(attempt: Attempt, activity: ActivitySpec) -> bool:
    """Return whether the activity's run condition is true. An activity without a condition always runs."""
    if (condition := property_piece(activity, "condition")) is None:
        return True
    return attempt.holds(attempt.fill(condition, resolve_inputs(attempt, activity, [condition], attempt.scope)))
