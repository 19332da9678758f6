"""A second scheduler that only starts due slots, and looks for them so often that no test waits for the clock."""

from config.entry import set_up


def main():
    set_up("config.settings")
    from django.utils import timezone

    from tasks.production.triggering import start_due
    from tasks.scheduler.process import repeat

    repeat(0.2, lambda: start_due(timezone.now()))
