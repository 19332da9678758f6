"""Delivery to a real mail server, from an installation of its own."""

import asyncio
import json
import os
import signal
from contextlib import closing
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from config.ports import LOOPBACK, unused_port
from tasks.execution.delivery.gate import RETRY_SECONDS
from tests.cast import unique
from tests.faults.site import Site
from tests.installation import Installation, wait_for
from tests.servers.relay import Relay
from tests.tasks.exports.reports import csv, reporting, states

pytestmark = pytest.mark.servers

LARGE = "select md5(i::text) as n from generate_series(1, 300000) i"
LAST_TRY = f"update tasks_filedelivery set tries = {len(RETRY_SECONDS)}, due_at = now() where due_at is not null"
DELIVERING = """
    select pid from tasks_step step join tasks_lease lease on lease.id = lease_id
    where kind = 'gate' and state = 'running'
"""


class Mailbox:
    def __init__(self):
        self.received, self.refusals, self.is_silent = [], {}, False

    async def handle_RCPT(self, server, session, envelope, address, options):
        if refusal := self.refusals.pop(address, None):
            return refusal
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.received.append(message_from_bytes(envelope.content, policy=policy.default))
        while self.is_silent:
            await asyncio.sleep(0.05)
        return "250 OK"


class Office:
    def __init__(self, site, mailbox, relay):
        self.site, self.mailbox, self.relay = site, mailbox, relay

    def launch(self, **export):
        self.mailbox.received.clear()
        self.code = unique("ws")
        dtp = {"code": "main", "activities": [{"code": "A"} | reporting(**{"mail_to": ["ana"]} | export)]}
        dtp["parameters"] = {"month": {"default": "März\r\nBcc: eve@example.net"}}
        datasets = [{"code": "ledger", "columns": {"n": "integer"}}]
        self.site.define(self.code, {"members": {"ana": "viewer"}, "datasets": datasets, "dtps": [dtp]})
        return self.site.launch(self.code)

    def resume(self, run):
        result = json.loads(self.site.cli("resume", run, "--json").stdout)
        assert self.site.rows(f"table {self.code}.ledger") == [(1,)]
        return result

    def kill_the_sender(self):
        os.kill(self.site.value(DELIVERING), signal.SIGKILL)


@pytest.fixture(scope="module")
def office():
    server = Controller(mailbox := Mailbox(), LOOPBACK, unused_port(), server_hostname="localhost", ready_timeout=60)
    server.start()
    with (
        closing(Relay(server.port)) as relay,
        Site("--slots", "1", EMAIL_HOST=LOOPBACK, EMAIL_PORT=relay.port, EMAIL_TLS=0, LEASE_SECONDS=4) as site,
    ):
        site.cli("adduser", "ana")
        site.sql("update workspaces_user set email = 'ana@example.com' where username = 'ana'")
        site.sql("update workspaces_systemsettings set mail_domains = '{example.org}'")
        yield Office(site, mailbox, relay)
    server.stop()


def test_each_recipient_gets_one_mail_whatever_the_others_do(office):
    office.mailbox.refusals = {"busy@example.org": "451 Try later", "gone@example.org": "550 No such user"}
    recipients = ["ana", "ANA@example.com", "busy@example.org", "gone@example.org"]
    run = office.launch(mail_to=recipients, subject="Close ${month}", message="Hello,\n.\nthe figures.")
    result = office.site.finish(run)
    assert "could not be delivered to gone@example.org. The mail server answered 550 No such user." in result["error"]
    assert states(result) == ["delivered", "delivered", "failed"]
    assert office.resume(run)["state"] == "succeeded"

    assert [mail["To"] for mail in office.mailbox.received] == ["ana@example.com", *recipients[2:]]
    mail = office.mailbox.received[0]
    assert (mail["Subject"], mail["Bcc"]) == ("Close März Bcc: eve@example.net", None)
    assert mail.get_body().get_content().splitlines()[:3] == ["Hello,", ".", "the figures."]
    assert [(each.get_filename(), each.get_content()) for each in mail.iter_attachments()] == [("n.csv", csv(1))]


@pytest.mark.parametrize("fault", ["refuse", "hang", "drop"])
def test_a_server_that_fails_in_mid_stream_gets_the_mail_once(office, fault):
    with office.relay.failing(fault, after=1_000_000):
        run = office.launch(query=LARGE)
        wait_for(lambda: office.site.sql(LAST_TRY) or not office.site.active_runs(), 120)
    assert "The mail server failed" in office.site.report(run)["error"]
    assert office.mailbox.received == []
    assert states(office.resume(run)) == ["delivered"]
    assert len(office.mailbox.received) == 1


def test_a_worker_that_dies_while_it_sends_is_replaced(office):
    with office.relay.failing("hang", after=1_000_000):
        run = office.launch(query=LARGE)
        wait_for(office.relay.has_struck.is_set)
        office.kill_the_sender()
    assert states(office.site.finish(run)) == ["delivered"]
    assert len(office.mailbox.received) == 1


@pytest.mark.parametrize("lost", ["worker", "connection"])
def test_a_mail_that_may_have_arrived_is_sent_again_only_by_a_resume(office, lost):
    office.mailbox.is_silent = True
    run = office.launch()
    wait_for(lambda: office.mailbox.received)
    if lost == "worker":
        office.kill_the_sender()
    else:
        with office.relay.failing("refuse"):
            pass
    office.mailbox.is_silent = False
    assert "it may have arrived. Check with the receiver." in office.site.finish(run)["error"]
    assert len(office.mailbox.received) == 1
    assert office.resume(run)["state"] == "succeeded"
    first, second = office.mailbox.received
    assert first["Message-ID"] == second["Message-ID"]


def test_a_backup_has_the_files_and_what_is_still_to_deliver(office, tmp_path):
    office.mailbox.refusals = {"ana@example.com": "552 Mailbox full"}
    office.site.finish(run := office.launch())
    assert office.site.cli("backup", backup := tmp_path / "backup").returncode == 0
    restored = Installation("--slots", "1", EMAIL_HOST=LOOPBACK, EMAIL_PORT=office.relay.port, EMAIL_TLS=0)
    assert (done := restored.cli("restore", backup)).returncode == 0, done.stderr
    with restored:
        assert restored.cli("resume", run).returncode == 0
    ((attachment,),) = (mail.iter_attachments() for mail in office.mailbox.received)
    assert attachment.get_content() == csv(1)
