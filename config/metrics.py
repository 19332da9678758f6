"""GET /metrics for Prometheus. All values are read from PostgreSQL, so all web processes return the same ones."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import Count, Max, Min
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from tasks.models import Lease, Run, Step
from tasks.state.leases import live_leases


def answer_metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return HttpResponse("Set TIERFLOW_METRICS_TOKEN to switch metrics on.\n", "text/plain", status=404)
    if not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"):
        headers = {"WWW-Authenticate": "Bearer"}
        return HttpResponse("Send the metrics token as a bearer token.\n", "text/plain", status=401, headers=headers)
    return HttpResponse(generate_latest(Metrics()), CONTENT_TYPE_PLAIN_0_0_4)


def gauge(name: str, meaning: str, labels: list[str], rows: Iterable[tuple[Any, ...]]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"tierflow_{name}", meaning, labels=labels)
    for *label_values, value in rows:
        family.add_metric(label_values, value)
    return family


class Metrics(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        now, where = timezone.now(), ["workspace", "state"]
        by_state = Run.objects.filter(test__isnull=True).values_list("workspace__code", "state")
        yield gauge(
            "runs_active",
            "Runs that are queued or running.",
            where,
            by_state.filter(state__in=Run.ACTIVE).annotate(Count("id")),
        )
        ended = by_state.filter(finished_at__gte=now - timedelta(hours=1)).annotate(Count("id"))
        yield gauge("runs_ended_last_hour", "Runs that ended in the last hour.", where, ended)
        since = Run.objects.filter(state=Run.State.QUEUED, is_held=False).aggregate(first=Min("created_at"))["first"]
        waited = (now - since).total_seconds() if since else 0
        yield gauge("oldest_queued_run_seconds", "The age of the oldest run that waits for its turn.", [], [(waited,)])
        steps = [(state, Step.objects.filter(state=state).count()) for state in ("ready", "running")]
        yield gauge("steps", "Steps that wait for a worker process (ready), or have one (running).", ["state"], steps)
        alive = dict(live_leases().values_list("role").annotate(Count("id")))
        processes = [(role, alive.get(role, 0)) for role in Lease.Role.values]
        yield gauge("processes_alive", "Worker processes of each pool, and schedulers.", ["role"], processes)
        succeeded = Run.objects.filter(state=Run.State.SUCCEEDED, environment="prod").exclude(trigger=Run.Trigger.DEBUG)
        latest = succeeded.values_list("workspace__code", "dtp__code").annotate(Max("finished_at"))
        times = [(workspace, dtp, moment.timestamp()) for workspace, dtp, moment in latest]
        yield gauge(
            "last_success_timestamp_seconds", "When a DTP last succeeded in production.", ["workspace", "dtp"], times
        )
        with connection.cursor() as cursor:
            names = [settings.OWNER_DATABASE["dbname"], settings.DATA_DATABASE["dbname"]]
            cursor.execute("select name, pg_database_size(name) from unnest(%s::text[]) as name", [names])
            yield gauge("database_bytes", "The size of each database.", ["database"], cursor.fetchall())
