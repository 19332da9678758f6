"""The configuration of `celery.current_app`, which Celery loads when a process first uses it.

That app has no Django fix-up, which would close the database connections after every task.
Messages contain only ids, and the scheduler resends lost ones, so Redis does not need to persist anything.
"""

import socket
from urllib.parse import unquote

from django.conf import settings

broker_url = settings.REDIS_URL
if broker_url.startswith("unix://"):
    broker_url = unquote(broker_url).replace("unix", "redis+socket", 1)

# A sender must not wait long for a Redis that is down.
task_publish_retry_policy = {"max_retries": 1, "interval_start": 0}
broker_transport_options = {
    "ack_emulation": False,
    "queue_order_strategy": "sorted",
    "socket_connect_timeout": 2,
    "socket_timeout": 5,
    # A worker that waits for a message sends nothing, so it would never learn that its connection is gone.
    "socket_keepalive": True,
    "socket_keepalive_options": {
        getattr(socket, name): value
        for name, value in {"TCP_KEEPIDLE": 5, "TCP_KEEPINTVL": 2, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": 11_000}.items()
        if hasattr(socket, name)
    },
    **task_publish_retry_policy,
}

accept_content = ["json"]
task_serializer = "json"
task_ignore_result = True
task_default_queue = "default"

# A message stays in Redis, for any worker to take, until a worker process is free.
worker_disable_prefetch = True
worker_cancel_long_running_tasks_on_connection_loss = True  # no effect here, but Celery warns if it is unset
worker_lost_wait = 1  # seconds until a killed worker process is replaced
worker_enable_remote_control = False
worker_redirect_stdouts = False
