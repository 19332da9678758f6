"""Cancelling a run."""

from tasks.models import Run
from tasks.state.locks import changing_run
from tasks.state.runs import complete_cancel, request_cancel
from workspaces import audit
from workspaces.models import User
from workspaces.permissions import Action, require


def cancel(actor: User, run: Run) -> None:
    """Ask the run to stop. Each worker's watchdog ends what is running, and the last one to stop ends the run."""
    require(actor, Action.RUN, run)
    with changing_run(run.pk):
        if request_cancel(Run.objects.filter(pk=run.pk)):
            audit.record(actor, "run.cancel", f"run {run.pk} of {run.dtp}", run.workspace)
        complete_cancel(run.pk)
