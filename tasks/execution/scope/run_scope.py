"""The variables that a step sees during a run."""

from collections.abc import Iterable, Mapping

from tasks.execution.scope.frames import Frame
from tasks.execution.scope.upstream_outputs import upstream_output
from tasks.models import Assignment
from tasks.runs.context import RunContext
from tasks.runs.permissions import require_author
from variables.access import require_use
from variables.globals import global_names
from variables.scope import BIZDATE, Scope, Variable, start_parameters
from workspaces.models import User
from workspaces.utilities.prepared import fetch

LATEST_ASSIGNMENT = """
    select value, origin, globals_used from tasks_assignment where holder_id = %s and name = %s order by id desc limit 1
"""
CONTROLLED = "select name from variables_globalvariable where name = any(%s) and controlled"


class RunScope(Scope):
    """The scope of one attempt. It caches each lookup, so the attempt never sees a value change."""

    def __init__(self, context: RunContext, frame: Frame) -> None:
        self.context, self.frame, self.times = context, frame, context.times
        self.seen: dict[str, Variable | None] = {}
        self.outputs: dict[tuple[str, str], Variable] = {}

    def inherited(self, name: str) -> Variable | None:
        if name not in self.seen:
            self.seen[name] = self.look_up(name)
        return self.seen[name]

    def look_up(self, name: str) -> Variable | None:
        may_be_set = name in self.context.plan.assigned
        for frame in self.frame.outward():
            if may_be_set and not frame.is_loop:
                for value, origin, used in fetch(LATEST_ASSIGNMENT, [frame.step_id, name]):
                    return Variable(value, origin, tuple(used))
            if name in frame.variables:
                return frame.variables[name]
        return self.frame.stored.get(name)

    def dtp_parameters(self) -> dict[str, tuple[str, bool]]:
        """Return the DTP parameters that have been looked up so far."""
        declared = self.frame.definition.frozen.dtp.parameters
        return {name: (each.text or "", each.chosen) for name, each in self.seen.items() if each and name in declared}

    def schema(self, workspace: str) -> str | None:
        return self.context.schemas.get(workspace)

    def stored_global(self, name: str) -> Variable | None:
        return self.context.read_global(name)

    def cross_node(self, source: str, output: str) -> Variable:
        if (source, output) not in self.outputs:
            found = upstream_output(self.context, self.frame, source, output, self.dtp_parameters())
            self.outputs[source, output] = found
        return self.outputs[source, output]

    def known_names(self) -> Iterable[str]:
        frames = list(self.frame.outward())
        assigned = Assignment.objects.filter(holder__in=[frame.step_id for frame in frames]).values_list(
            "name", flat=True
        )
        in_frames = [name for frame in frames for name in frame.variables]
        return [*in_frames, *assigned.distinct(), *self.frame.stored, *self.context.schemas, BIZDATE, *global_names()]


def require_globals(context: RunContext, authors: Mapping[str, int | None], names: list[str]) -> None:
    """Raise unless the run's account and the authors of the code may use these global variables now."""
    if not names or not (controlled := [name for (name,) in fetch(CONTROLLED, [names])]):
        return
    require_use(context.run.account, controlled)
    for subject, author_id in authors.items():
        if author_id is not None:
            require_author(User.objects.get(pk=author_id), controlled, subject)


def dtp_parameters_at_start(
    scope: RunScope, dtp: str, given: Mapping[str, Variable], is_call: bool
) -> dict[str, Variable]:
    frozen = scope.context.definition(dtp).frozen
    parameters = start_parameters(dtp, frozen.dtp.parameters, given, scope, is_call=is_call)
    for name, variable in parameters.items():
        if name not in given and not (is_call and scope.inherited(name)):
            require_globals(
                scope.context, {f"The default of {name} in {dtp}": frozen.author}, list(variable.globals_used)
            )
    return parameters
