"""Removing the kept results of deleted runs, so that no activity reuses a run that nobody can look at."""

from tasks.models import Run
from workspaces.warehouse.connections import connect_as_owner


def forget_results_of_deleted_runs() -> None:
    with connect_as_owner() as owner:
        runs = {run for (run,) in owner.execute("select distinct run from tierflow.results")}
        deleted = runs.difference(Run.objects.filter(pk__in=runs).values_list("pk", flat=True))
        owner.execute("delete from tierflow.results where run = any(%s::bigint[])", [list(deleted)])
