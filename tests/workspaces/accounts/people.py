"""What the tests of accounts share."""

from itertools import count

from django.test import Client

from tests.cast import unique
from workspaces.accounts import users
from workspaces.models import AuditEvent, User

PASSWORD = "correct horse battery"
_addresses = count(1)


def visitor():
    """A client with an address of its own, so that one test's failed attempts do not throttle the next."""
    return Client(REMOTE_ADDR=f"127.0.1.{next(_addresses)}")


def invite(**fields):
    return users.create_user(User.system(), unique("ana"), **fields)


def with_password(user):
    user.set_password(PASSWORD)
    user.save()
    return user


def sign_in_with(client, name, password=PASSWORD):
    return client.post("/accounts/login/", {"login": str(name), "password": password}, follow=True)


def use_link(client, link, password=PASSWORD):
    form_url = client.get(link, follow=True).request["PATH_INFO"]
    return client.post(form_url, {"password1": password, "password2": password}, follow=True)


def is_signed_in(client):
    return client.get("/notifications/").status_code == 200


def actions_of(user):
    return list(AuditEvent.objects.filter(actor=str(user)).order_by("id").values_list("action", flat=True))
