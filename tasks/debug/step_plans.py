"""Who may see and measure the query plans of a step."""

from tasks.debug.copies import partition_of
from tasks.models import Step
from tasks.runs.context import context_of
from tasks.runs.query_plans import PlannedStatement, plans_of
from tasks.runs.report import redact
from workspaces.errors import Forbidden, NotFound
from workspaces.models import User
from workspaces.permissions import Action, may


def plans_for(reader: User, step: Step, measured: int | None = None) -> list[PlannedStatement]:
    """Plan the step's statements, and run the one at the position `measured`, as a viewer could in the console."""
    run = step.run
    if redact(reader, run, [step]):
        raise Forbidden((step.record or {})["warnings"][0])
    if run.is_debug:
        partition_of(reader, run)
    if step.kind != Step.Kind.ACTIVITY or not (step.record or {}).get("code") or step.dtp not in run.snapshots:
        return []
    if not may(reader, Action.VIEW, run.workspace):
        raise NotFound("Plans describe the workspace's datasets, so they are shown only to its members.")
    # Nothing keeps a query on a cluster from changing something there.
    may_use_cluster = may(reader, Action.RUN, run.workspace)
    return plans_of(context_of(run.pk, run.resumes), step, measured, may_use_cluster)
