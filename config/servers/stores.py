"""Starting or checking PostgreSQL and Redis, embedded or outside, and creating both databases."""

import psycopg
import redis
from django.conf import settings

from config import databases, ports
from config.health import ping_redis
from config.servers import postgres
from config.servers import redis as embedded_redis
from config.servers.supervisor import Supervisor
from workspaces.errors import Refusal


def start_postgres(supervisor: Supervisor, slots: int = 0) -> None:
    if not settings.EMBEDDED_POSTGRES:
        databases.create_missing()
        return
    home = supervisor.home
    service = postgres.service(home, slots)
    service.before_start()
    ports.listen(ports.LOOPBACK, settings.BI_PORT, "PostgreSQL needs it: free it, or set TIERFLOW_BI_PORT.").close()
    supervisor.start(service)
    supervisor.wait_until(postgres_answers, "PostgreSQL")
    postgres.create_owner(home)
    databases.create_missing()


def postgres_answers() -> bool:
    address = psycopg.conninfo.make_conninfo(**settings.OWNER_DATABASE).encode()
    return psycopg.pq.PGconn.ping(address) == psycopg.pq.Ping.OK


def start_redis(supervisor: Supervisor) -> None:
    if settings.EMBEDDED_REDIS:
        supervisor.start(embedded_redis.service(supervisor.home))
        supervisor.wait_until(lambda: not _redis_problem(), "Redis")
    elif problem := _redis_problem():
        raise Refusal(f"Cannot use the Redis at TIERFLOW_REDIS_URL: {problem}")


def _redis_problem() -> str:
    try:
        ping_redis()
    except redis.RedisError as error:
        return str(error)
    return ""
