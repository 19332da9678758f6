from django.urls import reverse

from tests.cast import client_of
from variables import accounts
from variables.access import denied
from variables.grants import grant
from workspaces.models import Workspace


def test_notices_lead_to_their_pages():
    paths = [accounts.OWN_PERMISSIONS, accounts.GIVEN_GRANTS, accounts.OWN_REQUESTS, accounts.INBOX]
    assert paths == [reverse(name) for name in ("permission_list", "grant_list", "request_list", "request_inbox")]


def test_a_request_is_prefilled_and_reaches_the_inbox(cast):
    rate = cast.variable()
    activity = cast.use(rate, by=cast.ana)
    client, url = (
        client_of(cast.ana),
        f"{reverse('request_create')}?variable={rate}&workspace={cast.tag}&activity={activity.pk}",
    )
    initial = client.get(url).context["form"].initial
    assert client.post(url, initial | {"account": "", "reason": "<b>Close</b>"}).status_code == 302
    inbox = client_of(cast.owner).get(reverse("request_inbox")).text
    for expected in (
        str(cast.ana),
        "&lt;b&gt;Close",
        "daily/A",
        str(initial["until"]),
        "members can read",
        'count">1<',
    ):
        assert expected in inbox
    assert rate.name not in client_of(cast.ben).get(reverse("request_inbox")).text


def test_a_request_takes_nothing_from_another_workspace(cast):
    rate, foreign = cast.variable(), Workspace.objects.create(code=f"other_{cast.tag}")
    client, url = client_of(cast.ana), f"{reverse('request_create')}?workspace={foreign}&activity=1"
    data = {"variables": rate.name, "until": cast.next_month, "reason": "x"}
    assert client.post(url, data | {"account": foreign.code}).status_code == 422
    client.post(url, data)
    assert rate.requests.get().needed_in is None


def test_many_are_decided_at_once_by_their_manager_alone(cast):
    requests = cast.ask(cast.variable(), cast.variable("other"))
    data = {"chosen": [request.pk for request in requests], "decision": "reject", "comment": "Not now"}
    assert client_of(cast.ben).post(reverse("request_inbox"), data).status_code == 422
    assert client_of(cast.owner).post(reverse("request_inbox"), data).status_code == 302
    assert client_of(cast.ana).get(reverse("request_list")).text.count("Not now") == 2
    assert client_of(cast.owner).get(reverse("request_decided")).text.count("Not now") == 2
    late = client_of(cast.root).post(reverse("request_inbox"), data | {"decision": "approve"})
    assert f"already rejected by {cast.owner}" in late.text


def test_withdrawing(cast):
    (request,) = cast.ask(cast.variable())
    url = reverse("request_withdraw", args=[request.pk])
    assert [client_of(user).post(url).status_code for user in (cast.ben, cast.ana)] == [404, 302]
    assert request.variable.requests.get().state == "withdrawn"


def test_granting_renewing_and_revoking(cast):
    rate, foreign = cast.variable(), cast.variable("foreign", by=cast.root)
    client, data = client_of(cast.owner), {"variables": rate.name, "person": cast.ana.username, "until": cast.today}
    for invalid in (
        {"variables": f"{rate}, {foreign}"},
        {"person": ""},
        {"workspace": cast.tag},
        {"until": "2020-01-01"},
    ):
        assert client.post(reverse("grant_create"), data | invalid).status_code == 422
    client.post(reverse("grant_create"), data)
    renew, end = (reverse(name, args=[rate.grants.get().pk]) for name in ("grant_renew", "grant_end"))
    assert [client_of(cast.ana).post(renew).status_code, client_of(cast.ben).post(end).status_code] == [404, 404]
    client.post(renew, {"until": cast.next_month})
    assert f"A grant until {cast.next_month}" in client.get(reverse("grant_person", args=[cast.ana.pk])).text
    assert client_of(cast.ben).get(reverse("grant_person", args=[cast.ana.pk])).status_code == 404
    client.post(end)
    assert denied(cast.ana, [rate.name])


def test_returning(cast):
    rate = cast.variable()
    grant(cast.owner, [rate], cast.ana, None)
    client, url = client_of(cast.ana), reverse("grant_end", args=[rate.grants.get().pk])
    assert url in client.get(reverse("permission_list")).text
    client.post(url)
    assert denied(cast.ana, [rate.name])


def test_names_are_suggested(cast):
    rate = cast.variable()
    url = reverse("name_suggestions")
    assert (
        client_of(cast.ana).get(url, {"variables": f"a, te_{cast.tag}"}).text == f'<option value="a, {rate}"></option>'
    )
    assert [
        str(cast.ben) in client_of(user).get(url, {"person": cast.tag}).text for user in (cast.owner, cast.ana)
    ] == [True, False]
