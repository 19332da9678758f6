"""The Celery app. Messages carry ids alone, and a sweep resends lost ones, so Redis need keep nothing."""

from urllib.parse import unquote

from celery import Celery
from django.conf import settings

ONE_RETRY = {"max_retries": 1, "interval_start": 0}


def broker_url() -> str:
    url: str = settings.REDIS_URL
    return unquote(url).replace("unix://", "redis+socket://", 1) if url.startswith("unix://") else url


# Celery's Django fix-up would close the database connections after every task.
app = Celery("tierflow", fixups=[], set_as_current=True)
app.set_default()
app.conf.update(
    broker_url=broker_url(),
    # A sender must not wait long for a Redis that is down.
    broker_transport_options={"ack_emulation": False, "socket_connect_timeout": 2, "socket_timeout": 5, **ONE_RETRY},
    task_publish_retry_policy=ONE_RETRY,
    accept_content=["json"],
    task_serializer="json",
    task_ignore_result=True,
    task_default_queue="default",
    # A message stays in Redis, for any worker to take, until a slot is free.
    worker_disable_prefetch=True,
    worker_cancel_long_running_tasks_on_connection_loss=True,  # none acks late, but unset it logs a warning
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)
