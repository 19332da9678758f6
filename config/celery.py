"""The Celery app. Messages carry ids alone, and a sweep resends lost ones, so Redis need keep nothing."""

from urllib.parse import unquote

from celery import Celery
from django.conf import settings


def broker_url() -> str:
    url: str = settings.REDIS_URL
    return unquote(url).replace("unix://", "redis+socket://", 1) if url.startswith("unix://") else url


# Celery's Django fix-up would close the database connections after every task.
app = Celery("tierflow", fixups=[], set_as_current=True)
app.set_default()
app.conf.update(
    broker_url=broker_url(),
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    accept_content=["json"],
    task_serializer="json",
    task_ignore_result=True,
    task_default_queue="default",
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)
