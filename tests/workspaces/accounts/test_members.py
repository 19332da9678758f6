from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.contrib.auth.models import Group
from django.db import connection

from tasks.dtp_roles import dtp_roles_of, set_dtp_role
from tasks.models import Dtp
from tests.cast import HTMX, unique
from workspaces.accounts import groups, members, users
from workspaces.errors import Forbidden, Refusal
from workspaces.models import AuditEvent
from workspaces.permissions import ROLES, Action, may


def abilities(user, thing):
    return tuple(action for action in ROLES["admin"] if may(user, action, thing))


def group_of(*people):
    group = Group.objects.create(name=unique("team"))
    group.user_set.add(*people)
    return group


def at_once(*deeds):
    """Run the calls at the same time, and return how many were refused."""
    barrier = Barrier(len(deeds))

    def attempt(deed):
        try:
            connection.ensure_connection()
            barrier.wait()
            deed()
        except Refusal:
            return 1
        finally:
            connection.close()
        return 0

    with ThreadPoolExecutor(len(deeds)) as pool:
        return sum(pool.map(attempt, deeds))


def test_a_role_gives_exactly_its_actions_to_a_user_or_through_a_group(cast):
    for member in (cast.outsider, group_of(cast.outsider)):
        for role in (*reversed(ROLES), None):
            members.set_role(cast.admin, cast.workspace, member, role)
            assert abilities(cast.outsider, cast.workspace) == ROLES.get(role, ())
            assert members.roles_of(cast.workspace).get(member) == role
    assert AuditEvent.objects.filter(actor=cast.admin.username, workspace=cast.workspace.code).count() == 10


def test_only_an_admin_gives_roles(cast):
    with pytest.raises(Forbidden):
        members.set_role(cast.editor, cast.workspace, cast.editor, "admin")


def test_the_last_admin_stays_whichever_way_they_would_go(cast):
    def assert_refused(*ways):
        for way in ways:
            with pytest.raises(Refusal, match=f"leave {cast.workspace} without an admin"):
                way()
            assert may(cast.admin, Action.ADMINISTER, cast.workspace)

    team = group_of(cast.admin)
    members.set_role(cast.root, cast.workspace, group_of(), "admin")
    assert_refused(
        lambda: members.set_role(cast.root, cast.workspace, cast.admin, None),
        lambda: members.set_role(cast.root, cast.workspace, cast.admin, "editor"),
        lambda: users.set_active(cast.root, cast.admin, False),
    )
    members.set_roles(cast.root, cast.workspace, {cast.admin: None, team: "admin"})
    assert_refused(
        lambda: groups.remove_from_group(cast.root, team, cast.admin),
        lambda: groups.delete_group(cast.root, team),
        lambda: users.set_active(cast.root, cast.admin, False),
    )


def test_of_two_admins_who_go_at_the_same_moment_one_stays(cast):
    for _ in range(5):
        users.set_active(cast.root, cast.editor, True)
        members.set_roles(cast.root, cast.workspace, {cast.admin: "admin", cast.editor: "admin"})
        refused = at_once(
            lambda: members.set_role(cast.root, cast.workspace, cast.admin, None),
            lambda: users.set_active(cast.root, cast.editor, False),
        )
        assert refused == 1


def test_the_page_adds_changes_and_removes(cast):
    client, url = cast.client("admin"), f"/w/{cast.workspace}/members/"
    typo = client.post(f"{url}add/", {"member": cast.outsider.username[:-1], "role": "viewer"}, headers=HTMX)
    assert (typo.status_code, f"Did you mean {cast.outsider}?" in typo.text) == (422, True)
    team = group_of()
    client.post(f"{url}add/", {"member": f"group {team}", "role": "operator"})
    client.post(url, {"member": cast.viewer.username, "role": "admin"})
    assert client.post(url, {"member": cast.editor.username}).status_code == 400
    assert client.post(url, {"member": cast.admin.username, "role": "none"}).url == "/"
    expected = {team: "operator", cast.viewer: "admin", cast.editor: "editor", cast.operator: "operator"}
    assert members.roles_of(cast.workspace) == expected


def test_a_role_for_one_dtp_reaches_no_further_and_ends_with_the_membership(cast):
    dtp, other = (Dtp.objects.create(workspace=cast.workspace, code=code, document={"code": code}) for code in "ab")
    cast.client("admin").post(f"/dtps/{dtp.pk}/roles/add/", {"member": cast.viewer.username, "role": "editor"})
    assert abilities(cast.viewer, dtp) == ROLES["editor"]
    assert abilities(cast.viewer, other) == abilities(cast.viewer, cast.workspace) == ROLES["viewer"]
    for member, role in ((cast.outsider, "operator"), (group_of(), "operator"), (cast.viewer, "admin")):
        with pytest.raises(Refusal):
            set_dtp_role(cast.admin, dtp, member, role)

    members.set_role(cast.admin, cast.workspace, cast.viewer, None)
    members.set_role(cast.admin, cast.workspace, cast.viewer, "viewer")
    assert dtp_roles_of(dtp) == {}
