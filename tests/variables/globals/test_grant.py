from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from variables.access import denied
from variables.grants import grant, revoke, sweep
from workspaces.errors import Forbidden, Refusal
from workspaces.models import AuditEvent


def test_only_its_managers_grant_and_revoke(cast):
    rate = cast.variable()
    with pytest.raises(Forbidden):
        grant(cast.ana, [rate], cast.ana, None)
    grant(cast.owner, [rate], cast.ana, None)
    with pytest.raises(Forbidden):
        revoke(cast.ben, rate, cast.ana)
    revoke(cast.root, rate, cast.ana)
    assert denied(cast.ana, [rate.name])
    assert cast.notifications(cast.ana)[-1] == f"{cast.root} revoked the permission of {cast.ana} to use {rate}."
    with pytest.raises(Refusal, match="no grant"):
        revoke(cast.root, rate, cast.ana)


def test_holders_can_return_their_grants(cast):
    rate = cast.variable(by=cast.root)
    for account in (cast.ana, cast.workspace):
        grant(cast.root, [rate], account, None)
    with pytest.raises(Forbidden):
        revoke(cast.ana, rate, cast.workspace)
    revoke(cast.ana, rate, cast.ana)
    revoke(cast.owner, rate, cast.workspace)
    assert not rate.grants.exists()
    assert sum("gave up" in text for text in cast.notifications(cast.root)) == 2


def test_a_direct_grant_settles_the_waiting_request(cast):
    rate = cast.variable()
    cast.ask(rate)
    grant(cast.owner, [rate], cast.ana, cast.today)
    assert rate.requests.get().state == "pending"
    grant(cast.owner, [rate], cast.ana, cast.next_month)
    assert (rate.requests.get().state, rate.grants.get().until) == ("approved", cast.next_month)


def test_the_sweep_announces_an_end_once_before_and_once_after(cast):
    rate = cast.variable()
    grant(cast.owner, [rate], cast.ana, cast.next_month)
    cast.ask(rate, by=cast.ben)
    for days, notices in ((0, 1), (25, 2), (26, 2), (32, 3), (33, 3)):
        sweep(timezone.now() + timedelta(days=days))
        assert len(cast.notifications(cast.ana)) == notices
    assert cast.notifications(cast.owner)[-2:] == cast.notifications(cast.ana)[-2:]
    assert AuditEvent.objects.filter(action="grant.expire", subject__startswith=rate.name).count() == 1
    assert not cast.ana.has_perm("use_globalvariable", rate)
    assert rate.requests.get().state == "lapsed"
    grant(cast.owner, [rate], cast.ana, cast.next_month)
    assert cast.ana.has_perm("use_globalvariable", rate)


def test_the_commands(cast, installation):
    rate = cast.variable()
    assert installation.cli("grant", rate, "--workspace", cast.tag, "--until", "2099-01-01").returncode == 0
    assert not denied(cast.workspace, [rate.name])
    call_command("revoke", rate.name, f"--workspace={cast.tag}")
    assert denied(cast.workspace, [rate.name])


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--until=soon"], "not a date"),
        (["--until=2020-01-01"], "has passed"),
        (["--until=9999-12-31"], "too far"),
        (["--user=nobody-at-all"], "no user"),
    ],
)
def test_the_command_refuses_bad_input(cast, capsys, options, says):
    with pytest.raises(SystemExit, match="2"):
        call_command("grant", cast.variable().name, f"--user={cast.ana}", *options)
    assert says in capsys.readouterr().err
