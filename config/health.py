"""The monitoring endpoints: GET /healthz, which returns 200 once a run would work, and GET /metrics."""

from collections.abc import Callable

import psycopg
import redis
from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse

from config.metrics import answer_metrics
from tasks.state.leases import is_ready

Handler = Callable[[HttpRequest], HttpResponse]


def answer_probes(get_response: Handler) -> Handler:
    """Answer probes. This is the first middleware, because a probe has no session, no TLS and any host name."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == "/metrics":
            return answer_metrics(request)
        if request.path != "/healthz":
            return get_response(request)
        missing = first_missing_service()
        body = {"status": "waiting", "for": missing} if missing else {"status": "ok"}
        return JsonResponse(body, status=503 if missing else 200, headers={"Cache-Control": "no-store"})

    return middleware


def first_missing_service() -> str | None:
    try:
        with connection.cursor() as cursor:
            cursor.execute("select")
        psycopg.connect(**settings.DATA_DATABASE).close()
        ping_redis()
        return None if is_ready() else "a worker and the scheduler"
    except (Error, psycopg.Error):
        return "PostgreSQL"
    except redis.RedisError:
        return "Redis"


def ping_redis() -> None:
    with redis.Redis.from_url(settings.REDIS_URL, socket_timeout=3, socket_connect_timeout=3) as client:
        client.ping()
