from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection

from variables.access import denied
from variables.grants import grant
from variables.requests import decide, inbox, withdraw
from workspaces.errors import Forbidden, Refusal
from workspaces.models import AuditEvent


def test_approval_grants_and_notifies_both_sides(cast):
    rate = cast.variable()
    (request,) = cast.ask(rate)
    assert cast.notifications(cast.owner) == [f"{cast.ana} asks to use {rate}."]
    assert denied(cast.ana, [rate.name])
    decide(cast.owner, [request.pk], approve=True, comment="Fine")
    assert not denied(cast.ana, [rate.name])
    assert rate.grants.get().until == cast.next_month
    assert cast.notifications(cast.ana) == [
        f"{cast.owner} approved your request for {rate} until {cast.next_month}: Fine"
    ]
    events = AuditEvent.objects.filter(subject__startswith=rate.name).order_by("pk")
    assert [event.action for event in events] == ["global.create", "request.create", "grant.give", "request.approve"]
    assert "0.7319" not in str(list(events.values("subject", "detail")))


def test_rejection_grants_nothing(cast):
    rate = cast.variable()
    decide(cast.root, [cast.ask(rate)[0].pk], approve=False)
    assert denied(cast.ana, [rate.name])
    assert cast.ask(rate)


@pytest.mark.parametrize(
    ("fields", "says"), [({"until": None}, "end date"), ({"reason": " "}, "reason"), ({"reason": "x" * 129}, "128")]
)
def test_an_incomplete_request_is_refused(cast, fields, says):
    with pytest.raises(Refusal, match=says):
        cast.ask(cast.variable(), **fields)


def test_a_request_with_an_unneeded_variable_is_refused_entirely(cast):
    rate, waiting, held = cast.variable(), cast.variable("waiting"), cast.variable("held")
    cast.ask(waiting)
    grant(cast.owner, [held], cast.ana, None)
    for needless in (waiting, held, cast.variable("open", controlled=False)):
        with pytest.raises(Refusal, match=needless.name):
            cast.ask(rate, needless)
    with pytest.raises(Refusal, match="has passed"):
        cast.ask(rate, until=cast.today - timedelta(days=1))
    assert not rate.requests.exists()


def test_only_editors_ask_for_the_production_account(cast):
    rate = cast.variable()
    for person, account in ((cast.viewer, cast.workspace), (cast.outsider, cast.workspace), (cast.ana, cast.ben)):
        with pytest.raises(Refusal):
            cast.ask(rate, by=person, account=account)
    decide(cast.owner, [cast.ask(rate, account=cast.workspace, until=None)[0].pk], approve=True)
    assert (denied(cast.workspace, [rate.name]), denied(cast.ana, [rate.name])) == ([], [rate.name])


@pytest.mark.parametrize("requester", ["owner", "root"])
def test_nobody_decides_their_own_request(cast, requester):
    person = getattr(cast, requester)
    (request,) = cast.ask(cast.variable(), by=person, account=cast.workspace)
    assert request not in inbox(person)
    with pytest.raises(Forbidden, match="own request"):
        decide(person, [request.pk], approve=True)
    assert len(cast.notifications(cast.root if requester == "owner" else cast.owner)) == 1


def test_each_owner_decides_their_own_variables(cast):
    other_owner = cast.person("omar", "admin")
    first, second = cast.ask(cast.variable(), cast.variable("other", by=other_owner))
    assert (list(inbox(cast.owner)), list(inbox(other_owner)), list(inbox(cast.ben))) == ([first], [second], [])
    with pytest.raises(Forbidden):
        decide(cast.owner, [first.pk, second.pk], approve=True)
    assert not first.variable.grants.exists()


def test_only_the_requester_withdraws(cast):
    (request,) = cast.ask(cast.variable())
    with pytest.raises(Forbidden):
        withdraw(cast.ben, request.pk)
    withdraw(cast.ana, request.pk)
    with pytest.raises(Refusal, match="already withdrawn"):
        decide(cast.owner, [request.pk], approve=True)


def test_two_people_deciding_at_once_give_one_decision(cast):
    start = Barrier(2)

    def attempt(person, request):
        start.wait()
        try:
            decide(person, [request.pk], approve=person == cast.owner)
        except Refusal:
            return None
        finally:
            connection.close()
        return person

    for number in range(5):
        (request,) = cast.ask(cast.variable(f"rate{number}"))
        with ThreadPoolExecutor(2) as pool:
            (winner,) = filter(None, pool.map(attempt, (cast.owner, cast.root), (request, request)))
        request.refresh_from_db()
        assert request.decided_by == winner
        assert request.variable.grants.exists() == (winner == cast.owner)
    assert len(cast.notifications(cast.ana)) == 5
