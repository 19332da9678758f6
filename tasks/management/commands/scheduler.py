from importlib import import_module
from typing import Any

from django.conf import settings

from tasks.execution.scheduler import run_forever
from workspaces.management.base import TierflowCommand


class Command(TierflowCommand):
    help = "Start schedules and recover lost work. `start` runs one; a second does no harm."

    def handle(self, *args: Any, **options: Any) -> None:
        import_module(settings.CELERY_APP)
        run_forever()
