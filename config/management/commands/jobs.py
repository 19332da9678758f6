"""Run only the service that loads files from the browser. `start` and `worker` include it."""

from typing import Any

from workspaces.management.base import TierflowCommand


class Command(TierflowCommand):
    interface = "page"

    def handle(self, *args: Any, **options: Any) -> None:
        from config.servers import jobs

        jobs.run()
