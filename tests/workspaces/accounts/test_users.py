import pytest
from django.contrib.auth.models import Group
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from tests.cast import HTMX, client_of, new_user, unique
from tests.workspaces.accounts.people import invite, is_signed_in
from workspaces.accounts import members, users
from workspaces.errors import Refusal
from workspaces.models import User


def test_an_invitation_is_mailed_and_shown(cast, outbox):
    name = unique("ana")
    answer = cast.client("root").post("/system/users/invite/", {"name": name, "email": f"{name}@example.com"})
    [mail] = outbox
    assert mail.to == [f"{name}@example.com"]
    assert answer.context["link"] in mail.body
    assert not User.objects.get(username=name).is_superuser


def test_names_and_addresses_are_unique_in_any_case(cast):
    user = invite(email=f"{unique('ana')}@example.com")
    for fields in ({"name": user.username.upper()}, {"name": unique("bob"), "email": user.email.upper()}):
        answer = cast.client("root").post("/system/users/invite/", fields, headers=HTMX)
        assert (answer.status_code, "already" in answer.text) == (422, True)


def test_the_system_is_not_listed_and_cannot_be_changed(cast):
    client, system = cast.client("root"), User.system()
    assert not client.get("/system/users/", {"q": system.username}).context["page"]
    for page in ("", "edit/", "link/", "deactivate/"):
        assert client.post(f"/system/users/{system.pk}/{page}").status_code == 404


def test_a_system_administrator_always_remains(cast):
    other = new_user(is_superuser=True)
    with pytest.raises(Refusal, match="yourself"):
        users.set_active(cast.root, cast.root, False)
    with pytest.raises(Refusal, match="your own"):
        users.update_user(cast.root, cast.root, "", "", is_administrator=False)
    as_their_request_loaded_them = User.objects.get(pk=other.pk)
    users.update_user(cast.root, other, "", "", is_administrator=False)
    with pytest.raises(Refusal, match="lacks permission"):
        users.set_active(as_their_request_loaded_them, cast.root, False)


def test_activation_brings_back_no_session(cast):
    user, earlier = new_user(), new_user()
    browser, earlier_browser, bystander = client_of(user), client_of(earlier), cast.client("viewer")
    users.set_active(cast.root, user, True)
    assert is_signed_in(browser)
    users.set_active(cast.root, user, False)
    # As an earlier version deactivated, which left the sessions.
    User.objects.filter(pk=earlier.pk).update(is_active=False)
    for each in (user, earlier):
        users.set_active(cast.root, each, True)
    assert [is_signed_in(each) for each in (browser, earlier_browser, bystander)] == [False, False, True]


def test_groups_are_made_filled_and_deleted_in_the_browser(cast):
    client, name = cast.client("root"), unique("<b>Team")
    url = client.post("/system/groups/new/", {"name": name}).url
    assert client.post("/system/groups/new/", {"name": name.upper()}).status_code == 422
    client.post(f"{url}add/", {"name": cast.outsider.username})
    members.set_role(cast.admin, cast.workspace, Group.objects.get(name=name), "viewer")
    assert "through &lt;b&gt;Team" in client.get(f"/system/users/{cast.outsider.pk}/").text
    client.post(f"{url}remove/{cast.outsider.pk}/")
    assert not cast.outsider.groups.exists()
    client.post(f"{url}delete/")
    assert client.get(url).status_code == 404


def test_query_counts_do_not_grow_with_a_thousand_users(cast):
    client = cast.client("root")

    def count_queries(url):
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).status_code == 200
        return len(queries)

    with transaction.atomic():
        team = Group.objects.create(name=unique("team"))
        team.user_set.add(cast.viewer)
        urls = ["/system/users/", "/system/groups/", f"/system/groups/{team.pk}/", "/system/audit/"]
        urls += [f"/w/{cast.workspace}/members/", f"/w/{cast.workspace}/members/add/"]
        few = [count_queries(url) for url in urls]
        crowd = User.objects.bulk_create(User(username=unique("a")) for _ in range(1000))
        team.user_set.add(*crowd)
        teams = Group.objects.bulk_create(Group(name=unique("a")) for _ in range(20))
        members.set_roles(cast.root, cast.workspace, dict.fromkeys(crowd[:60] + teams, "editor"))
        assert [count_queries(url) for url in urls] == few
        transaction.set_rollback(True)
