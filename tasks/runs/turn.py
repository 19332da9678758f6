"""A run's place in the queue for resources."""

from collections.abc import Mapping

from tasks.models import Run
from tasks.planning.plan import stored_variables
from workspaces.prepared import fetch
from workspaces.resources import Resource, Resources
from workspaces.sharing import readable_schemas
from workspaces.turns import claim
from workspaces.warehouse.names import Site


def turn_of(run: Run, claimed: Mapping[str, list[str]]) -> list[object]:
    """The arguments of tierflow.take_turn after the run's id."""
    behind = [mark_of(pk) for pk in (run.previous_id, *run.upstream_runs) if pk]
    purpose = f"run {run.pk} of {next(iter(run.snapshots))}"
    return [run.workspace_id, purpose, [*claimed["marks"], mark_of(run.pk)], [*claimed["blockers"], *behind]]


def mark_of(run_id: int) -> str:
    """A turn that looks for this mark is not granted before that run has left the queue."""
    return f"w run {run_id}"


def take_turn(run: Run, resources: Resources) -> None:
    """Call it while changing the queue."""
    fetch("select tierflow.take_turn(%s, %s, %s, %s, %s)", [run.pk, *turn_of(run, claim(resources))])


def reservation_of(run: Run) -> Resources:
    """Until a worker has planned the run, it claims all that it could touch. That keeps its place."""
    site = Site.of(run.workspace, run.environment)
    own = [Resource(space) for space in (site.schema, site.reporting_schema, stored_variables(site.schema))]
    shared = [Resource(schema) for schema in readable_schemas(run.workspace, run.environment).values()]
    return Resources.of(reads=own) if run.is_debug else Resources.of(reads=shared, writes=own)
