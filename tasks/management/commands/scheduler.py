"""Start schedules and recover lost work. `start` runs one; a second does no harm."""

from typing import Any

from tasks.scheduler.process import run_forever
from workspaces.management.base import TierflowCommand


class Command(TierflowCommand):
    interface = "page"

    def handle(self, *args: Any, **options: Any) -> None:
        run_forever()
