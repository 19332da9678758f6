"""Walks every operation with every role, and fails on one that it does not know."""

import re

import pytest
from django.urls import resolve

from tasks.api.urls import api
from tests.cast import Cast, client_of
from tests.tasks.api.calling import ROOT, Caller, content_of
from tests.tasks.api.world import CONTROLLED, ROLES, SECRET, World, operations
from workspaces.models import AuditEvent


@pytest.fixture(scope="module")
def world(installation):
    return World()


@pytest.fixture(scope="module")
def calls(world):
    return world.calls()


def test_every_operation_has_its_call(calls):
    assert calls.keys() == operations().keys()
    assert {pattern.name for pattern in api.urls[0]} == {*calls, "api-root"}
    for name, (method, path) in operations().items():
        asked = ROOT + calls[name].path.partition("?")[0]
        assert (calls[name].method, resolve(asked).namespace) == (method, "api")
        assert re.fullmatch(re.sub(r"\{\w+\}", r"\\w+", path), asked), name


def test_nothing_answers_without_a_token_not_even_to_a_cookie(world, calls):
    visitor, signed_in = Caller(), Caller()
    signed_in.client.cookies = client_of(world.root).cookies
    for call in calls.values():
        visitor.refused(401, call.method, call.path, call.body)
        signed_in.refused(401, call.method, call.path, call.body)


def test_an_admin_of_another_workspace_finds_nothing(world, calls):
    stranger = Caller(Cast().admin)
    for name, call in calls.items():
        answer = stranger.send(call.method, call.path, call.body) if name != "create_global" else None
        # The names of globals are for the members of any workspace.
        if name in ("save_global", "delete_global", "give_grant") or re.search("connection|mail_domains", name):
            assert answer.status_code == 403, name
        elif call.unseen and name != "read_global":
            assert answer.status_code == 404, name
        elif answer:
            assert (answer.status_code, world.workspace.code in answer.text) == (200, False), name


def test_no_response_contains_a_secret_or_a_controlled_value(world):
    ids = {
        "dtps": world.workspace.dtps.values_list("pk", flat=True),
        "activities": world.run.dtp.activities.values_list("pk", flat=True),
        "attempts": world.run.steps.values_list("pk", flat=True),
        "runs": [world.run.pk],
        "globals": [world.callers["root"].items(f"globals?name={name}")[0]["id"] for name in (world.rate, world.key)],
    }
    paths = [call.path for call in world.calls().values() if call.method == "GET"] + [f"globals?name={world.key}"]
    for method, path in operations().values():
        paths += [path.format(id=pk) for pk in ids.get(path.split("/")[3], ()) if method == "GET"]

    def showing(role, value):
        return {path for path in paths if value.encode() in content_of(world.callers[role].send("GET", path))}

    assert {re.sub(r"\d+|\?.*", "", path.removeprefix(ROOT)) for path in showing("root", CONTROLLED)} == {
        "runs//failed-checks",
        "attempts//query-plans",
        *("runs/", "runs//attempts", "runs//files", "attempts/", "attempts//log", "globals", "globals/"),
    }
    assert showing("admin", CONTROLLED) == showing("root", SECRET) == set()


def test_a_steward_of_another_dataset_gets_only_what_a_viewer_gets(world, calls):
    for name, call in calls.items():
        if ROLES.index(call.role) > ROLES.index("viewer"):
            answer = world.callers["steward"].send(call.method, call.path, call.body)
            assert answer.status_code == (404 if "viewer" in call.unseen else 403), (name, content_of(answer))


def test_each_role_gets_what_it_may_and_no_more(world, calls):
    for name, call in calls.items():
        deeds = AuditEvent.objects.filter(actor__in=[getattr(world, role).username for role in ROLES])
        deeds = deeds.exclude(action="run.refuse")
        before, least = deeds.count(), ROLES.index(call.role)
        for role in dict.fromkeys([*ROLES[:least], *call.unseen]):
            answer = world.callers[role].send(call.method, call.path, call.body)
            assert answer.status_code == (404 if role in call.unseen else 403), (name, role, content_of(answer))
        assert deeds.count() == before, name
        # A change can be made only once, so the least role makes it.
        for role in ROLES[least:] if call.method == "GET" else [call.role]:
            if role not in call.unseen:
                answer = world.callers[role].send(call.method, call.path, call.body)
                content = content_of(answer)
                assert 200 <= answer.status_code < 300, (name, role, content)
                assert role == "root" or CONTROLLED.encode() not in content, (name, role)
