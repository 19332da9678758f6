"""A run's place in the queue for resources."""

from tasks.models import Run
from tasks.planning.plan import stored_variables
from workspaces.prepared import fetch
from workspaces.resources import Resource, Resources
from workspaces.sharing import readable_schemas
from workspaces.turns import changing_queue, claim
from workspaces.warehouse.names import Site

TAKE = """
    insert into workspaces_turn (workspace_id, run_id, purpose, marks, blockers, granted)
    values (%(workspace)s, %(run)s, %(purpose)s, %(marks)s, %(blockers)s, false)
    on conflict (run_id) do update set marks = excluded.marks, blockers = excluded.blockers
"""


def take_turn(run: Run, resources: Resources) -> None:
    """Join the queue or, for a run that is in it, narrow its claim. Call it while changing the queue."""
    purpose = f"run {run.pk} of {next(iter(run.snapshots))}"
    fetch(TAKE, {"workspace": run.workspace_id, "run": run.pk, "purpose": purpose, **claim(resources)})


def reserve_turn(run: Run) -> None:
    with changing_queue():
        take_turn(run, reservation_of(run))


def reservation_of(run: Run) -> Resources:
    """Until a worker has planned the run, it claims all that it could touch. That keeps its place."""
    site = Site.of(run.workspace, run.environment)
    own = [Resource(space) for space in (site.schema, site.reporting_schema, stored_variables(site.schema))]
    shared = [Resource(schema) for schema in readable_schemas(run.workspace, run.environment).values()]
    return Resources.of(reads=own) if run.is_debug else Resources.of(reads=shared, writes=own)
