"""The web server: gunicorn with threads, so that a long upload or export blocks no other request."""

import gc
from collections.abc import Callable
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.db import connections
from django.http import HttpResponseBase
from gunicorn.app.base import BaseApplication

from config import environment
from config.servers.service import die_with_parent
from workspaces.utilities.stack_room import call_with_room

THREADS_FOR_QUICK_REQUESTS = 8


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, socket: int) -> None:
        self.socket = socket
        super().__init__()

    def load_config(self) -> None:
        logging: dict[str, Any] = settings.LOGGING
        gunicorn_loggers = {
            "gunicorn.error": {"level": "INFO", "propagate": True},
            "gunicorn.access": {"propagate": False},
        }
        options = {
            "bind": f"fd://{self.socket}",
            "workers": environment.number("WEB_PROCESSES", 2, most=64),
            "worker_class": "gthread",
            "threads": settings.SLOW_REQUESTS + THREADS_FOR_QUICK_REQUESTS,
            "preload_app": True,
            "graceful_timeout": 10,
            "limit_request_line": 8190,
            "control_socket_disable": True,
            "logconfig_dict": logging | {"loggers": logging["loggers"] | gunicorn_loggers},
            "post_fork": lambda server, worker: die_with_parent(worker.ppid),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Callable[..., HttpResponseBase]:
        # Import before the fork, so that the processes share the memory and no first request pays for it.
        import_module(settings.ROOT_URLCONF)
        connections.close_all()
        handler = WSGIHandler()
        # Otherwise each full garbage collection would scan everything that was imported, in the middle of a request.
        gc.freeze()
        return lambda environ, start_response: call_with_room(handler, environ, start_response)
