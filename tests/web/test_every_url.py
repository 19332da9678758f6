"""Requests every URL and method with every role, by what each view declares. New pages are covered as they appear."""

import re

import pytest
from django.test import Client

from tests.cast import HTMX
from tests.web.world import MARKUP, World, routes
from workspaces.permissions import ROLES, Action

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
# The workspace is basic, so its editors may write rows. Its only dataset has a steward.
ALLOWED = {role: {*actions, *[Action.WRITE] * (Action.EDIT in actions)} for role, actions in ROLES.items()}
ALLOWED["steward"] = {Action.VIEW, Action.WRITE}
COMMON_FIELDS = {"id", "ids", "pk", "workspace", "dtp", "dataset", "activity", "run"}


@pytest.fixture(scope="module")
def world(installation):
    return World(installation)


@pytest.fixture(scope="module")
def other(installation):
    """A workspace that nobody of the first one is a member of."""
    return World(installation)


def expected_refusal(route, method, role):
    """Return the status with which the request must be refused, or None if it is allowed."""
    if route.declaration == "system_administrator":
        return None if role == "root" else 403
    if not route.needs:
        return None
    if method not in route.needs.actions:
        return 405
    if role == "outsider":
        return 404
    return None if role == "root" or route.needs.actions[method] in ALLOWED[role] else 403


def test_every_view_declares_what_it_needs():
    assert [route.pattern for route in routes() if not route.declaration] == []


def test_a_workspace_s_pages_are_guarded_by_its_roles():
    assert [route.pattern for route in routes() if route.pattern.startswith("w/") and not route.needs] == []


def test_only_signing_in_is_public():
    public = {route.pattern.lstrip("^").partition("/")[0] for route in routes() if route.declaration == "public"}
    assert public - {"metrics"} == {"accounts"}


@pytest.mark.parametrize("role", ["admin", "viewer"])
def test_the_tabs_are_few_and_lead_to_every_page(world, role):
    client, seen, labels = world.client(role), set(), set()
    waiting = {url for url in world.urls.values() if re.fullmatch(r"/(dtps|datasets)/\d+/", url)}
    while waiting:
        seen.add(url := waiting.pop())
        answer = client.get(url)
        assert answer.status_code == 200, url
        for bar in re.findall(r'<nav class="(?:tabs|segments).*?</nav>', answer.text, re.DOTALL):
            links = re.findall(r'<a href="(.*?)".*?(?:</svg>\s*)?([\w ]+)</a>', bar, re.DOTALL)
            assert len(links) <= 6, (url, bar)
            assert bar.count("aria-current") == 1, (url, bar)
            labels |= {label.strip() for _, label in links}
            waiting |= {link for link, _ in links if link.startswith("/")} - seen
    assert labels >= {"Members", "Calendar", "Variables", "Backfills", "Exports", "Used by", "Sharing", "Loaded files"}
    assert labels.isdisjoint({"General", "Audit log", "Temporary debug partitions"}) == (role == "viewer")


def test_a_visitor_is_sent_to_sign_in(world):
    client = Client()
    for route, url in world.urls.items():
        for method in METHODS:
            answer = client.generic(method, url)
            if route.declaration == "public":
                assert answer.status_code < 500, (method, url)
            else:
                assert (answer.status_code, answer.url.partition("?")[0]) == (302, "/accounts/login/"), (method, url)


@pytest.mark.parametrize("role", ["outsider", *ALLOWED, "root"])
def test_each_role_gets_what_is_declared_and_no_more(world, role):
    urls, client = world.urls, world.client(role)
    before = world.contents()
    for route, url in urls.items():
        for method in METHODS if route.declaration != "public" else ():
            due = expected_refusal(route, method, role)
            # A permitted POST may rightly change things. The last test sends those.
            if due is None and method == "POST" and role not in ("viewer", "outsider"):
                continue
            answer = client.generic(method, url, headers=HTMX if due else None)
            text = "" if answer.streaming else answer.text
            assert answer.status_code == due if due else answer.status_code < 500, (method, url, answer.status_code)
            assert not (route.needs and not due and answer.status_code == 403 and role == "admin"), (method, url)
            assert MARKUP not in text or "html" not in answer["Content-Type"], url
            assert role != "outsider" or f"{world.workspace} &lt;" not in text, url
    assert world.contents() == before


def test_ids_of_another_workspace_in_paths_lead_nowhere(world, other):
    client = world.client("admin")
    for route, url in other.urls.items():
        for method in route.needs.actions if route.needs else ():
            assert client.generic(method, url, headers=HTMX).status_code == 404, (method, url)


def test_ids_of_another_workspace_in_fields_show_and_change_nothing(world, other):
    models = {route.needs.model for route in routes() if route.needs}
    foreign = {other.workspace.code, *(str(other.sample(model).pk) for model in models)}
    urls, client = world.urls, world.client("admin")
    before = other.contents()
    # These requests do what they say, so deletions come last, and the DTP's last of all.
    for route, url in sorted(urls.items(), key=lambda pair: ("delete" in pair[1], pair[1].startswith("/dtps/"))):
        if route.declaration in ("public", "system_administrator"):
            continue
        page = client.get(url)
        shown = re.findall(r'<(?:input|select|textarea|button)\b[^>]*\bname="([^"]+)"', getattr(page, "text", ""))
        names = set(shown) - {"q", "csrfmiddlewaretoken"}
        for value in foreign if names or page.status_code == 405 else ():
            fields = dict.fromkeys(COMMON_FIELDS | names, value)
            for send in (client.get, client.post):
                answer = send(url, fields, headers=HTMX)
                assert answer.status_code < 500, (url, fields)
                assert f"{other.workspace} &lt;" not in getattr(answer, "text", ""), (url, fields)
    assert other.contents() == before
