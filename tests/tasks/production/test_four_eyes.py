"""With four eyes, nobody puts their own change live, whichever way it was made."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tasks.definition.activities import save_activity
from tasks.models import PublishRequest
from tasks.production import publish_requests
from tasks.production.authors import authors_of
from tasks.production.publishing import Consent, go_back, next_release, publish
from tasks.workspace_file.exporting import export_workspace
from tests.cast import Cast, assert_accessible, client_of
from tests.tasks.api.calling import Caller
from workspaces.errors import Refusal
from workspaces.models import AuditEvent, User


def step(code="a", n=1, **more):
    return {"code": code, "target": "t", "operations": [{"insert": f"select {n} as n"}], **more}


def dtp(*activities, code="main", **more):
    return {"dtps": [{"code": code, "activities": list(activities), **more}]}


class Team(Cast):
    """`admin` writes, and `root` is the second pair of eyes."""

    def __init__(self, make_space):
        datasets = [{"code": "t", "columns": {"n": "integer"}}]
        self.space = make_space({"mode": "dev_prod", "four_eyes": True, "datasets": datasets, **dtp(step(), step("b"))})
        super().__init__(self.space.workspace)
        self.first = self.publish(self.root)

    def publish(self, actor, code="main", **consent):
        return publish(actor, self.space.dtp(code), consent=Consent(**consent))[0]

    def authors(self, code="main"):
        return authors_of(next_release(self.space.dtp(code)), False)

    def only_another_publishes(self, code="main", **consent):
        with pytest.raises(Refusal, match="another admin must"):
            self.publish(self.admin, code, **consent)
        return self.publish(self.root, code, **consent)


@pytest.fixture
def team(make_space):
    return Team(make_space)


def test_every_kind_of_change_needs_another_admin(team):
    pinned = {"code": "a", "target": "t", "operations": [{"template": "shared", "version": 1}]}
    call = {"code": "c", "call": {"dtp": "inner"}}
    for own, later in [
        (dtp(step(n=2), step("b")), dtp(step(n=3), step("b"))),
        (dtp(step(n=3)), {}),
        (dtp(step(n=3), overlap_levels=True), {}),
        ({"datasets": [{"code": "t", "columns": {"n": "bigint"}}]}, {"datasets": [{"code": "t", "key": ["n"]}]}),
        ({"templates": [{"code": "shared", "insert": "select 4 as n"}]}, dtp(pinned)),
        ({"datasets": [{"code": "u", "columns": {"n": "text"}}]}, dtp(step(target="u"))),
        (dtp(step(), code="inner"), dtp(call)),
        (dtp(step(n=5), code="inner"), {}),
    ]:
        team.space.update(own, team.admin)
        if later:
            team.space.update(later, team.editor)
        team.only_another_publishes()
    # What is live already does not count against its author.
    team.space.update(dtp(call, step("d")), team.editor)
    assert team.authors() == {team.editor.username}
    team.space.update(dtp(call, code="other"), team.editor)
    assert team.authors("other") == {team.editor.username}
    team.publish(team.admin)


def test_the_difference_shows_a_template_s_code(team):
    template = {"templates": [{"code": "shared", "sql": "select 'reviewed'"}]}
    team.space.update(template | dtp({"code": "a", "operations": [{"template": "shared"}]}))
    changes = {change.code: change for change in next_release(team.space.dtp()).changes}
    assert "reviewed" in "".join(changes["template shared"].lines())


def test_a_rename_keeps_the_author_and_a_reverted_change_has_none(team):
    team.space.update(dtp(step(), step("b", 2)), team.root)
    team.space.update(dtp(step(), step("b"), step("new")), team.admin)
    save_activity(team.editor, team.space.dtp(), "new", step("renamed"), None)
    assert team.authors() == {team.admin.username, team.editor.username}


def test_callers_do_not_get_an_admin_s_own_code_from_that_admin(team):
    team.space.update(dtp({"code": "c", "call": {"dtp": "main"}}, code="outer"), team.editor)
    team.publish(team.admin, "outer")
    team.space.update(dtp(step(n=2)), team.admin)
    team.publish(team.root)
    assert team.publish(team.admin).number == 2
    team.only_another_publishes(callers=True)
    assert team.space.dtp("outer").live_version.number == 2


def test_a_withdrawn_change_is_not_put_back_by_its_author(team):
    team.space.update(dtp(step(n=2)), team.admin)
    second = team.publish(team.root)
    go_back(team.admin, team.first)
    with pytest.raises(Refusal, match="another admin must go back"):
        go_back(team.admin, second)
    team.space.update(dtp(step(n=2), step("z")), team.editor)
    team.only_another_publishes()
    with pytest.raises(Refusal, match="another admin must go back"):
        go_back(team.admin, second)
    go_back(team.root, second)


def test_the_ways_around_publishing_are_closed(team, make_space):
    team.space.update(dtp(step(n=2)), team.admin)
    with pytest.raises(Refusal, match="system account"):
        team.publish(User.system())
    with pytest.raises(Refusal, match="cannot go back to basic"):
        team.space.update({"mode": "basic"}, team.admin)
    with pytest.raises(Refusal, match="require a Dev-Prod"):
        make_space({"four_eyes": True})
    with pytest.raises(Refusal, match="permission"):
        team.space.update({"four_eyes": False}, team.editor)
    live = team.workspace.datasets.get(environment="prod")
    edit = {"definition": {"code": "t", "columns": {"n": "text"}}, "revision": live.revision}
    assert "four eyes" in Caller(team.admin).refused(400, "PUT", f"datasets/{live.pk}", edit)["error"]
    assert "four_eyes: true" in export_workspace(team.viewer, team.workspace)

    team.space.update({"four_eyes": False}, team.admin)
    assert AuditEvent.objects.get(workspace=team.space.code, action="workspace.four_eyes_off").actor == str(team.admin)
    for user in (team.admin, team.root):
        assert client_of(user).get(user.notifications.get(text__contains=team.space.code).url).status_code == 200
    team.publish(team.admin)


def test_requests_through_the_command_and_the_api(team, installation):
    team.space.update(dtp(step(n=2)), team.editor)
    done = installation.cli("publish", team.space.code, "main", "--ask", "--note", "New rate", "--as", team.editor)
    assert "Asked an admin to publish main." in done.stdout, done.stderr
    admin, path = Caller(team.admin), f"dtps/{team.space.dtp().pk}"
    [asked] = admin.items(f"workspaces/{team.space.code}/publish-requests")
    assert (asked["note"], asked["changes"]) == ("New rate", ["changed main/a", "deleted main/b"])
    assert team.admin.notifications.get().url == reverse("version_create", args=[asked["dtp_id"]])
    admin.post(f"{path}/publish-requests/decline", {"comment": "Keep b"})
    assert team.editor.notifications.get().text.endswith("rejected your request to publish main. Keep b")

    team.space.update(dtp(step(n=3)), team.admin)
    Caller(team.editor).post(f"{path}/publish-requests")
    assert not publish_requests.inbox(team.admin)
    Caller(team.root).post(f"{path}/publish")
    assert not PublishRequest.objects.filter(dtp=team.space.dtp())
    assert team.editor.notifications.latest("pk").url == reverse("version_list", args=[asked["dtp_id"]])
    Caller(team.editor).post(f"{path}/publish-requests", {"back_to": 1})
    assert team.admin.notifications.latest("pk").url == reverse("version_go_back", args=[team.first.pk])
    assert "Withdrew" in installation.cli("publish", team.space.code, "main", "--decline", "--as", team.editor).stdout


def test_an_author_asks_and_another_admin_publishes_from_the_inbox(team, page):
    team.space.update(dtp(step(n=2)), team.admin)
    team.sign_in(page, "admin")
    page.goto(reverse("version_create", args=[team.space.dtp().pk]))
    expect(page.get_by_text("another admin must publish")).to_be_visible()
    page.get_by_role("button", name="Ask an admin").click()
    page.get_by_label("Note").fill("New rate")
    page.get_by_role("button", name="Send request").click()
    expect(page.get_by_role("button", name="Withdraw request")).to_be_visible()

    team.sign_in(page, "root")
    page.goto(reverse("request_inbox"))
    assert_accessible(page)
    page.get_by_role("row").filter(has_text=team.space.code).get_by_role("link", name="Review").click()
    expect(page.locator(".diff .added")).to_contain_text("select 2")
    page.get_by_role("button", name="Publish to production").click()
    expect(page.get_by_role("row").filter(has_text="Live")).to_contain_text("New rate")
