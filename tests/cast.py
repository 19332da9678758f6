"""A fresh workspace and one user for each role, with signed-in clients and browsers."""

from uuid import uuid4

import pytest
from django.conf import settings
from django.test import Client

from workspaces.accounts import members, stewards
from workspaces.lifecycle import create_workspace
from workspaces.models import User

ROLES = ("admin", "editor", "operator", "viewer")
HTMX = {"HX-Request": "true"}


def unique(prefix):
    return f"{prefix}_{uuid4().hex[:10]}"


def new_user(prefix="user", **fields):
    return User.objects.create(username=unique(prefix), password="!", **fields)


def client_of(user):
    client = Client()
    client.force_login(user)
    return client


def sign_in(page, user):
    session = client_of(user).cookies[settings.SESSION_COOKIE_NAME]
    page.context.add_cookies([{"name": session.key, "value": session.value, "url": settings.BASE_URL}])
    return page


def assert_accessible(page):
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    assert not [(each["id"], [node["html"] for node in each["nodes"]][:3]) for each in violations], page.url


class Cast:
    """A workspace with its test users.

    `admin`, `editor`, `operator` and `viewer` are members. `outsider` is not; `root` is a system administrator.
    """

    def __init__(self, workspace=None, **fields):
        self.workspace = workspace or create_workspace(User.system(), unique("ws"), **{"name": "Sales", **fields})
        for role in (*ROLES, "outsider"):
            setattr(self, role, new_user(role))
        self.root = new_user("root", is_superuser=True)
        members.set_roles(User.system(), self.workspace, {getattr(self, role): role for role in ROLES})

    def add_steward(self, code):
        """Add the user `steward`, a viewer who is a steward of this dataset."""
        self.steward = new_user("steward")
        members.set_role(User.system(), self.workspace, self.steward, "viewer")
        stewards.change_stewards(User.system(), self.workspace, code, [self.steward])

    def client(self, role):
        return client_of(getattr(self, role))

    def sign_in(self, page, role):
        return sign_in(page, getattr(self, role))


@pytest.fixture
def cast(installation):
    return Cast()
