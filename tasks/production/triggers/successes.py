"""The events of a run that has succeeded. They are stored in the transaction that ends it."""

from typing import Any

from tasks.models import Event, Run
from workspaces.models import Environment
from workspaces.utilities.prepared import fetch

FOLLOWERS = """
    select follower.id from tasks_dtp source, tasks_trigger trigger join tasks_dtp follower on follower.id = dtp_id
    where source.id = %s and kind = 'dtp' and subject = source.code and follower.workspace_id = source.workspace_id
"""


def notice_success(run: Run, **_: Any) -> None:
    # A backfill's next date would overwrite the rows first, so it runs the followers itself if it is asked to.
    if run.environment != Environment.PROD or run.only or run.trigger in (Run.Trigger.DEBUG, Run.Trigger.BACKFILL):
        return
    if followers := fetch(FOLLOWERS, [run.dtp_id]):
        text, causes = f"Run {run.pk} of {next(iter(run.snapshots))} succeeded.", causes_of(run.pk)
        Event.objects.bulk_create(
            Event(dtp_id=pk, text=text, scheduled_at=run.scheduled_at, parameters=run.parameters, causes=causes)
            for (pk,) in followers
        )


def causes_of(run_id: int | None) -> list[int]:
    """Return the run's DTP, and the DTPs whose runs led to this one."""
    rows = Run.objects.filter(pk=run_id).values_list("dtp", "events__causes").distinct() if run_id else []
    return sorted({pk for dtp_id, earlier in rows for pk in (dtp_id, *(earlier or ()))})
