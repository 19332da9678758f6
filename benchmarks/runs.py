"""Times that benchmarks read from the records of runs."""

from django.db.models import Max, Min, QuerySet

from tasks.models import Run


def seconds_until_all_ended(runs: QuerySet[Run]) -> float:
    """Return the seconds from the first run's creation to the last one's end."""
    span = runs.aggregate(length=Max("finished_at") - Min("created_at"))
    return float(span["length"].total_seconds())
