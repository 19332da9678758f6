import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from tasks.alerts import sending
from tasks.alerts.notices import notify_of_failure
from tasks.models import Delivery, Run, Webhook
from tests.cast import client_of, new_user, unique
from tests.installation import wait_for
from tests.tasks.web.runs.world import text_of, url
from workspaces.accounts import members
from workspaces.models import Notification, User


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.server.may_answer.wait()
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status, server.may_answer = [], 204, threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture
def webhook(world, receiver):
    address = f"http://127.0.0.1:{receiver.server_port}/token-123"
    fields = {"name": unique("chat"), "url": address, "workspaces": [world.workspace.pk]}
    assert world.client("root").post(reverse("webhook_create"), fields).status_code == 302
    webhook = Webhook.objects.get(name=fields["name"])
    yield webhook
    webhook.delete()


def failing_dtp(world):
    code = unique("nightly")
    return world.space.define({"operations": [{"sql": "select 'private'::int"}]}, dtp=code).dtp(code)


def test_subscribers_who_may_still_see_the_run_are_told(world):
    dtp, leaver = failing_dtp(world), new_user()
    members.set_roles(User.system(), world.workspace, {leaver: "viewer"})
    for user in (world.viewer, world.operator, leaver):
        client_of(user).post(url("dtp_notices", dtp), {"subscribed": "on"})
    world.client("operator").post(url("dtp_notices", dtp), {})
    members.set_roles(User.system(), world.workspace, {leaver: None})
    run = world.space.fail(dtp.code, trigger="schedule", date="2026-03-31").run
    (notice,) = Notification.objects.filter(url=url("run_detail", run))
    assert notice.user == world.viewer
    assert notice.text == f"The scheduled run {run.pk} of {world.workspace.code}/{dtp} for 2026-03-31 failed in A."


def test_a_manual_run_tells_nobody(world):
    with CaptureQueriesContext(connection) as queries:
        notify_of_failure(run=Run(trigger="manual"))
    assert not queries


def test_the_scheduler_posts_a_failure_without_its_error(world, webhook, receiver):
    dtp = failing_dtp(world)
    world.client("operator").post(url("dtp_notices", dtp), {"webhooks": [webhook.pk]})
    assert not dtp.webhooks.exists()
    world.client("editor").post(url("dtp_notices", dtp), {"webhooks": [webhook.pk]})
    result = world.space.fail(dtp.code, trigger="schedule")
    wait_for(webhook.deliveries.filter(due_at=None, fault="").exists, what="the notice to be sent")
    ((path, payload),) = receiver.received
    assert (path, payload["run"], payload["activity"]) == ("/token-123", result["id"], "A")
    assert payload["url"].endswith(url("run_detail", result["id"]))
    assert "private" in result["error"]
    assert "private" not in json.dumps(payload)


@pytest.fixture
def delivery(world, webhook):
    """Due next year, so that the real scheduler leaves it to the test."""
    due_at = timezone.now() + timedelta(days=365)
    return Delivery.objects.create(webhook=webhook, workspace=world.workspace, payload={}, due_at=due_at)


def test_a_redirect_is_an_error_that_is_retried_and_then_given_up(delivery, receiver):
    receiver.status = 307
    while now := delivery.due_at:
        sending.send_due(now)
        sending.send_due(now)
        delivery.refresh_from_db()
    assert receiver.received == [("/token-123", {"id": delivery.pk})] * 7
    assert "redirects are not followed" in delivery.fault


def test_a_silent_receiver_times_out_and_gets_the_notice_later(delivery, receiver, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sending, "TIMEOUT_SECONDS", 0.1)
        receiver.may_answer.clear()
        sending.send_due(delivery.due_at)
    delivery.refresh_from_db()
    assert "did not answer" in delivery.fault
    receiver.may_answer.set()
    sending.send_due(delivery.due_at)
    delivery.refresh_from_db()
    assert (delivery.due_at, delivery.fault, delivery.attempts) == (None, "", 2)


def test_the_url_is_kept_secret_and_survives_an_edit(world, webhook, receiver):
    root = world.client("root")
    assert "token-123" not in webhook.url + root.get(url("webhook_edit", webhook)).text
    assert "token-123" not in root.get(reverse("webhook_list")).text
    root.post(url("webhook_edit", webhook), {"name": webhook.name, "url": ""})
    receiver.status = 500
    assert "It answered 500" in text_of(root.post(url("webhook_test", webhook)))
    assert receiver.received[0][0] == "/token-123"


def test_taking_a_workspace_away_stops_its_notices(world, webhook, delivery):
    dtp = failing_dtp(world)
    world.client("editor").post(url("dtp_notices", dtp), {"webhooks": [webhook.pk]})
    world.client("root").post(url("webhook_edit", webhook), {"name": webhook.name})
    world.client("editor").post(url("dtp_notices", dtp), {"webhooks": [webhook.pk]})
    assert not webhook.dtps.exists()
    assert not webhook.deliveries.exists()


@pytest.mark.parametrize("address", ["", "chat", "ftp://127.0.0.1/x", "http://", "http://127.0.0.1:x/", "http://[/"])
def test_a_bad_address_is_refused(world, address):
    response = world.client("root").post(reverse("webhook_create"), {"name": unique("chat"), "url": address})
    assert list(response.context["form"].errors) == ["url"]
