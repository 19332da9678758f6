"""Stopping the query that takes too much of the embedded server's disk, before anything else has to fail."""

import logging
from contextlib import suppress

from django.conf import settings
from psycopg.errors import DiskFull

from tasks.models import Lease, Step
from tasks.scheduler.disk_usage import DiskMeter, Usage
from workspaces.warehouse.connections import Connection, connect_as_owner, end_backend
from workspaces.warehouse.disk import LEAST_FREE_BYTES, free_bytes
from workspaces.warehouse.limits import LIKELY_CAUSES, temporary_space_advice

logger = logging.getLogger(__name__)

GUARD_SECONDS = 0.25
MEGABYTE = 2**20
LOW_BYTES = 2048 * MEGABYTE
"""With less free space, the growth of datasets is measured too."""
NEGLIGIBLE_BYTES = 8 * MEGABYTE


class DiskGuard:
    def __init__(self) -> None:
        self.meter = DiskMeter(settings.HOME / "postgres" / "data")
        self.free = 0
        self.owner: Connection | None = None

    def check(self) -> None:
        """Measure the queries if the free space has changed, and stop those that take too much."""
        if not settings.EMBEDDED_POSTGRES or abs((free := free_bytes()) - self.free) < MEGABYTE:
            return
        fall, self.free = self.free - free, free
        if self.owner is None or self.owner.closed:
            self.owner = connect_as_owner()
        usages = self.meter.measure(self.owner, with_datasets=free < LOW_BYTES)
        # Tierflow's own work, such as a load, ends by itself and is never stopped.
        of_logins = [usage for usage in usages if usage.login != self.owner.info.user]
        if over_limit := [usage for usage in of_logins if usage.temporary > settings.TEMP_SPACE_MB * MEGABYTE]:
            for usage in over_limit:
                _stop(self.owner, usage, f"It was stopped, and changed nothing. {temporary_space_advice()}")
        # The next check would come too late if the space keeps falling at this rate.
        elif fall > 0 and free - fall < LEAST_FREE_BYTES:
            largest = max(usages, key=lambda usage: usage.total, default=None)
            if largest in of_logins and largest and largest.total >= NEGLIGIBLE_BYTES:
                message = (
                    f"The database's disk is full. This query had taken the most ({largest.total // MEGABYTE:,} MB), "
                    f"so it was stopped, and changed nothing. {LIKELY_CAUSES} If the query is right, free some space."
                )
                _stop(self.owner, largest, message)


def _stop(owner: Connection, usage: Usage, message: str) -> None:
    leases = Lease.objects.filter(backend_pid=usage.pid, backend_login=usage.login)
    step = Step.objects.filter(state=Step.State.RUNNING, lease_id__in=leases.values("pk")).first()
    name = f"{step.run.workspace}/{step.dtp}/{step.code} in run {step.run_id}" if step else f"a query of {usage.login}"
    with suppress(DiskFull):
        owner.execute("insert into tierflow.stopped_queries (pid, message) values (%s, %s)", [usage.pid, message])
    end_backend(owner, usage.pid, usage.login)
    logger.warning("Stopped %s, which had taken %s MB of the database's disk.", name, usage.total // MEGABYTE)
