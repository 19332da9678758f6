"""Limiting slow requests, so that a web process always has threads for the others.

A query or a wait counts only once it has lasted for a moment. Quick ones therefore work however busy other people are.
"""

import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import psycopg
from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from workspaces.errors import Busy, Refusal
from workspaces.files.options import LARGE_BYTES
from workspaces.models import User
from workspaces.utilities.quotas import Quota
from workspaces.utilities.supervision import Supervisor, supervised
from workspaces.web.failures import explain_refusal

QUICK_SECONDS = 0.5


class RequestSupervisor(Supervisor):
    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.personal: Quota | None = None
        self.slow_from: float | None = None
        self.holder: psycopg.Connection | None = None
        self.lock = threading.Lock()

    def identify(self, user: User) -> None:
        """Name the person who is charged for the request. Call this before the body is read."""
        self.personal = Quota(f"slow requests of {user.pk}", settings.SLOW_REQUESTS_PER_PERSON)
        if _is_large(self.request.headers.get("Content-Length", "")):
            self.expect_slow_work()

    def check(self) -> None:
        if (client := self.request.META.get("gunicorn.socket")) and _is_closed(client):
            raise Refusal("The request was stopped, because its client has left.")
        if self.slow_from is None:
            self.slow_from = time.monotonic() + QUICK_SECONDS
            # Otherwise one person could fill the threads with requests that are about to be refused.
            if self.personal and not self.holder and self.personal.is_full():
                raise _too_many_of_yours(self.personal)
        elif time.monotonic() > self.slow_from:
            self.expect_slow_work()

    def expect_slow_work(self) -> None:
        with self.lock, ExitStack() as on_refusal:
            if self.holder or not self.personal:
                return
            holder = on_refusal.enter_context(psycopg.connect(**settings.OWNER_DATABASE, autocommit=True))
            if not self.personal.take(holder.cursor()):
                raise _too_many_of_yours(self.personal)
            if not Quota("slow requests", settings.SLOW_REQUESTS).take(holder.cursor()):
                raise Busy(
                    f"Tierflow is busy with its limit of {settings.SLOW_REQUESTS} slow requests, such as long queries "
                    "and downloads. Nothing was changed. Try again in a moment."
                )
            self.holder = holder
            on_refusal.pop_all()

    def release(self) -> None:
        if self.holder:
            self.holder.close()


def limit_slow_requests(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    def middleware(request: Any) -> HttpResponseBase:
        supervisor = request.supervisor = RequestSupervisor(request)
        with ExitStack() as cleanup, supervised(supervisor):
            cleanup.callback(supervisor.release)
            try:
                # The API identifies its caller by the token.
                if not request.path.startswith("/api/") and request.user.is_authenticated:
                    supervisor.identify(request.user)
                response = get_response(request)
                if response.streaming and _is_large(response.get("Content-Length", "")):
                    supervisor.expect_slow_work()
                    after_sending(response, cleanup.pop_all().close)
            except Busy as refusal:
                return explain_refusal(request, refusal)
            return response

    return middleware


def after_sending(response: Any, action: Callable[[], object]) -> None:
    """Call `action` once the response has been sent, or its client has left."""
    response._resource_closers.append(action)


def _is_large(content_length: str) -> bool:
    return content_length.isdecimal() and float(content_length) > LARGE_BYTES


def _is_closed(client: socket.socket) -> bool:
    readable = select.poll()
    readable.register(client, select.POLLIN)
    try:
        return bool(readable.poll(0)) and not client.recv(1, socket.MSG_PEEK)
    except OSError:
        return True


def _too_many_of_yours(quota: Quota) -> Busy:
    return Busy(
        f"You have reached your limit of {quota.size} slow requests at once, such as long queries and downloads. "
        "Nothing was changed. Try again when one has ended, or close its page to stop it."
    )
