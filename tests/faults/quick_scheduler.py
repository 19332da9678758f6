"""A second scheduler that only starts slots and events, and looks so often that no test waits for the clock."""

from datetime import timedelta
from threading import Thread

from config.entry import set_up


def main():
    set_up("config.settings")
    from django.utils import timezone

    from tasks.production.triggering import start_due
    from tasks.production.triggers.files import StoreWatcher
    from tasks.production.triggers.starting import start_triggered
    from tasks.scheduler.process import repeat

    for job in (start_triggered, StoreWatcher(interval=timedelta(seconds=0.5)).poll):
        Thread(target=repeat, args=(0.2, lambda job=job: job(timezone.now())), daemon=True).start()
    repeat(0.2, lambda: start_due(timezone.now()))
