"""Permissions follow groups, owners and authors as people come and go, and each change says what will hold."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.urls import reverse

from tasks.dtp_roles import set_dtp_role
from tests.cast import HTMX, client_of
from variables.access import denied
from variables.globals import find_global
from variables.grants import grant, revoke
from variables.impact import impact_of_control
from variables.requests import decide, inbox
from workspaces.accounts import members, users
from workspaces.errors import Forbidden, Refusal
from workspaces.models import AuditEvent, User


@pytest.fixture
def team(cast):
    group = Group.objects.create(name=f"Team {cast.tag}")
    group.user_set.add(cast.ana)
    return group


def events(**filters):
    return list(AuditEvent.objects.filter(**filters).order_by("pk").values_list("action", "detail"))


def test_a_group_requests_and_holds_a_grant_for_its_members(cast, team, capsys):
    rate = cast.variable()
    with pytest.raises(Forbidden, match="for their groups"):
        cast.ask(rate, by=cast.ben, account=team)
    asked = {"variables": rate.name, "account": f"group {team}", "until": cast.next_month, "reason": "Close"}
    assert client_of(cast.ana).post(reverse("request_create"), asked).status_code == 302
    shorter = cast.today + timedelta(days=3)
    decision = {"chosen": inbox(cast.owner).get().pk, "decision": "approve", "until": shorter}
    assert client_of(cast.owner).post(reverse("request_inbox"), decision).status_code == 302
    assert cast.notifications(cast.ana) == [f"{cast.owner} approved your request for {rate} until {shorter}."]
    assert (denied(cast.ana, [rate.name]), denied(cast.ben, [rate.name])) == ([], [rate.name])
    assert str(team) in client_of(cast.ana).get(reverse("permission_list")).text
    with pytest.raises(Forbidden):
        revoke(cast.ana, rate, team)

    grant(cast.owner, [rate], cast.ana, None)
    call_command("revoke", rate.name, "--user", cast.ana.username.upper())
    assert f"It can still be used: the group {team} has a grant." in capsys.readouterr().out
    team.user_set.set([cast.ben])
    assert (denied(cast.ana, [rate.name]), denied(cast.ben, [rate.name])) == ([rate.name], [])
    call_command("revoke", rate.name, "--group", team.name)
    assert denied(cast.ben, [rate.name])


def test_a_grant_is_shortened_only_after_a_question(cast, team):
    rate, owner = cast.variable(), client_of(cast.owner)
    for name in (team.name.lower(), cast.ben.username.capitalize()):
        form = {"variables": rate.name, "person": name}
        assert owner.post(reverse("grant_create"), form).status_code == 302
        question = owner.post(reverse("grant_create"), form | {"until": cast.today}, headers=HTMX)
        assert f"which was for {rate} with no end" in question.text
        assert rate.grants.latest("pk").until is None
        owner.post(reverse("grant_create"), form | {"until": cast.today, "confirmed": 1})
        assert rate.grants.latest("pk").until == cast.today
    assert events(subject=f"{rate} for {cast.ben}")[-1] == ("grant.renew", f"with no end → until {cast.today}")


def test_the_preview_of_control_names_all_that_runs_would_refuse_and_grants_it(cast, run):
    rate = cast.variable(controlled=False)
    keep = {"query": f"select '${{{rate}}}' as v", "fields": [{"field": "v", "variable": "KEPT", "scope": "workspace"}]}
    emit = {"code": "A", "outputs": {"v": {}}, "operations": [{"sql": "select setv('v', '${KEPT}')"}]}
    source = {"type": "cross_node", "from": "A", "output": "v"}
    take = {"code": "B", "after": ["A"], "parameters": {"v": source}, "operations": [{"sql": "select '${v}'"}]}
    cast.define(
        cast.owner, dtps=[{"code": "store", "activities": [{"code": "S", "operations": [{"set_variables": keep}]}]}]
    )
    assert run("store", cast.owner)[0] == 0
    cast.define(cast.ana, dtps=[{"code": "reader", "activities": [emit, take]}])
    calling = {"code": "caller", "activities": [{"code": "C", "call": {"dtp": "reader"}}]}
    cast.define(cast.ben, dtps=[calling | {"schedule": {"cron": "0 0 29 2 *"}}, {"code": "unrelated"}])
    bystander = cast.person("bob", "viewer")
    for person, code in ((cast.viewer, "caller"), (bystander, "unrelated")):
        set_dtp_role(cast.owner, cast.workspace.dtps.get(code=code), person, "operator")

    impact = impact_of_control(rate, cast.owner)
    assert {use.label: use.through for use, _ in impact.stopped} == {
        "reader/A": "the variable KEPT",
        "reader/B": "the output v of A",
        "caller/C": "its call of reader",
    }
    assert impact.accounts == [cast.workspace, cast.ana, cast.ben, cast.viewer]
    chosen = [f"the production account of {cast.workspace}", str(cast.ana), str(cast.viewer)]
    form = {"controlled": True, "revision": rate.revision, "grant_to": chosen}
    assert client_of(cast.owner).post(reverse("global_control", args=[rate.pk]), form).status_code == 302
    assert (run("caller", cast.viewer)[0], run("caller", cast.ben)[0]) == (0, 1)
    assert run("store", cast.ben)[0] == 2
    assert [action for action, _ in events(actor=cast.ben, subject="store")] == ["run.refuse"]


def test_the_work_of_a_deactivated_author_is_listed_and_can_be_taken_over(cast, run):
    rate, root = cast.variable(), client_of(cast.root)
    grant(cast.owner, [rate], cast.ana, None)
    activity = cast.use(rate, cast.ana)
    deactivate = reverse("user_deactivate", args=[cast.ana.pk])
    assert f"The activity daily/A in {cast.workspace} uses {rate}." in root.get(deactivate).text
    root.post(deactivate)
    status, output = run("daily", cast.owner)
    assert (status, "whose account is deactivated" in output) == (2, True)

    root.post(reverse("user_take_over", args=[cast.ana.pk]))
    assert run("daily", cast.owner)[0] == 0
    activity.refresh_from_db()
    assert activity.saved_by == cast.ana
    last = cast.person("last", is_superuser=True)
    assert "daily/A" in client_of(last).get(reverse("user_deactivate", args=[cast.root.pk])).text
    client_of(last).post(reverse("user_deactivate", args=[cast.root.pk]), {"take_over": True})
    assert run("daily", cast.owner)[0] == 0

    users.set_active(last, cast.ana, True)
    revoke(cast.owner, rate, cast.ana)
    assert run("daily", cast.owner)[0] == 2
    with pytest.raises(Refusal, match="is active"):
        users.take_over(last, cast.ana)


def test_requests_pass_to_whoever_decides_them_now(cast):
    rate = cast.variable()
    (by_ana,), (by_ben,) = cast.ask(rate), cast.ask(rate, by=cast.ben)
    cast.save(rate, owner=cast.ben.username.upper())
    waiting = f"Requests for {rate} now wait for your decision."
    assert cast.notifications(cast.ben) == [f"{cast.owner} made you the owner of {rate}.", waiting]
    assert list(inbox(cast.ben)) == [by_ana]
    by_ben.refresh_from_db()
    assert by_ben.state == "withdrawn"
    users.set_active(User.system(), cast.ben, False)
    assert cast.notifications(cast.root) == [waiting]
    decide(cast.root, [by_ana.pk], approve=True)


def test_the_audit_log_has_before_and_after_but_no_controlled_value(cast):
    rate = cast.variable(controlled=False, value="0.19")
    cast.save(rate, value="0.21", owner=cast.ana.username)
    assert events(subject=rate)[1:] == [
        ("global.save", f"owner: {cast.owner} → {cast.ana}"),
        ("global.value", "value: 0.19 → 0.21"),
    ]
    cast.save(rate, cast.ana, controlled=True)
    cast.save(rate, cast.ana, controlled=False, value="0.23")
    details = [detail for _, detail in events(subject=rate)]
    assert details[3:5] == ["permission control: off → on", "permission control: on → off"]
    assert not any("0." in detail for detail in details[3:])
    grant(cast.ana, [rate], cast.ben, None)
    revoke(cast.ana, rate, cast.ben)
    for field in ("q", "action"):
        assert f"{rate} for {cast.ben}" in client_of(cast.root).get(reverse("audit_log"), {field: "revoke"}).text


def test_a_change_of_role_says_what_will_hold(cast, team):
    members.set_role(cast.owner, cast.workspace, team, "operator")
    admin, code = client_of(cast.owner), [cast.workspace.code]
    for url, form, expected, role in (
        ("member_list", {"member": cast.ana, "role": "none"}, f"stays operator through the group {team}", None),
        ("member_add", {"member": cast.ben, "role": "viewer"}, "is editor already, and would become viewer", "viewer"),
    ):
        assert expected in admin.post(reverse(url, args=code), form, headers=HTMX).text
        assert members.roles_of(cast.workspace)[form["member"]] == "editor"
        admin.post(reverse(url, args=code), form | {"confirmed": 1})
        assert members.roles_of(cast.workspace).get(form["member"]) == role
    assert events(subject=cast.ben, actor=cast.owner) == [("member.set", "editor → viewer")]


def test_a_blank_value_is_no_value_and_a_line_break_in_a_secret_is_asked_about(cast):
    owner, create = client_of(cast.owner), reverse("global_create")
    owner.post(create, {"name": f"blank_{cast.tag}", "kind": "text", "value": ""})
    with pytest.raises(Refusal, match="has no value yet"):
        cast.read(find_global(f"blank_{cast.tag}"))
    for choice, stored in (("remove", "key"), ("keep", "key\n")):
        form = {"name": f"{choice}_{cast.tag}", "kind": "secret", "value": "key\r\n"}
        assert "ends with a line break" in owner.post(create, form).text
        owner.post(create, form | {"line_break": choice})
        assert cast.read(find_global(form["name"])) == stored


def test_a_password_link_for_another_account_signs_nobody_out_unasked(cast):
    client, link = client_of(cast.root), users.password_link(cast.root, cast.ana)
    question = client.get(link, follow=True)
    assert "This link is for another account" in question.text
    assert client.get(reverse("user_list")).status_code == 200
    signed_out = client.post(reverse("account_logout"), {"next": question.request["PATH_INFO"]}, follow=True)
    assert f"You will sign in as <strong>{cast.ana}</strong>" in signed_out.text
