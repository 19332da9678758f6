"""User accounts. There is no sign-up and no default password: everyone starts from a one-time link."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.http import int_to_base36

from workspaces import audit
from workspaces.accounts.members import keeping_admins
from workspaces.accounts.notifications import send_mail
from workspaces.accounts.signals import dependent_work_wanted, user_deactivated
from workspaces.accounts.tokens import revoke_token
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.permissions import require_system_administrator

LINK_PATH = "accounts/password/link/"
FIRST_ADMINISTRATOR = "admin"


class LinkTokens(PasswordResetTokenGenerator):
    """Tokens for password links, which become invalid when a newer link is created.

    As in Django, a new password, a sign-in or a new e-mail address also invalidates them.
    """

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        return f"{super()._make_hash_value(user, timestamp)}|{user.link_serial}"


@contextmanager
def managing_accounts(actor: User) -> Iterator[None]:
    with keeping_admins():
        # Read again under the lock, or two administrators could demote each other at the same moment.
        require_system_administrator(User.objects.get(pk=actor.pk), "manage accounts")
        yield


def create_user(actor: User, name: str, email: str = "", full_name: str = "", is_administrator: bool = False) -> User:
    user = User(
        username=User.normalize_username(name), email=email.lower(), first_name=full_name, is_superuser=is_administrator
    )
    user.set_unusable_password()
    with managing_accounts(actor):
        _validate_user(user)
        user.save()
        audit.record(actor, "user.create", user, detail="system administrator" if is_administrator else "")
    return user


def update_user(actor: User, user: User, email: str, full_name: str, is_administrator: bool) -> None:
    given = {"email": email.lower(), "first_name": full_name, "is_superuser": is_administrator}
    with managing_accounts(actor):
        if user == actor and not is_administrator:
            raise Refusal("You cannot remove your own system administrator role. Ask another system administrator.")
        user.refresh_from_db()
        before = {field: getattr(user, field) for field in given}
        changed = {field: value for field, value in given.items() if before[field] != value}
        for field, value in changed.items():
            setattr(user, field, value)
        _validate_user(user)
        user.save(update_fields=list(changed))
        if changed:
            labels = {"email": "e-mail", "first_name": "full name", "is_superuser": "system administrator"}
            detail = "\n".join(f"{labels[field]}: {audit.change(before[field], given[field])}" for field in changed)
            audit.record(actor, "user.save", user, detail=detail)


def set_active(actor: User, user: User, is_active: bool) -> None:
    """Activate or deactivate an account.

    Deactivation permanently ends the user's sessions, links and tokens. Their roles and their work are kept.
    """
    with managing_accounts(actor):
        if user == actor:
            raise Refusal("You cannot deactivate yourself. Ask another system administrator.")
        changing = User.people().filter(pk=user.pk).exclude(is_active=is_active)
        # Do this on activation too: a request in progress may have created a session or a token after deactivation.
        if changing.update(is_active=is_active, successor=None, link_serial=F("link_serial") + 1):
            _end_sessions(user)
            for token in user.tokens.all():
                revoke_token(actor, token)
        audit.record(actor, "user.activate" if is_active else "user.deactivate", user)
        if not is_active:
            user_deactivated.send(User, actor=actor, user=user)
    user.refresh_from_db()


def work_that_needs(user: User) -> list[str]:
    """Describe the saved work that runs only with the user's permissions, including work that they took over."""
    return [line for _, lines in dependent_work_wanted.send(User, user=user) for line in lines or ()]


def take_over(actor: User, user: User) -> None:
    """Let the work that a deactivated user saved or took over run with the actor's permissions."""
    with managing_accounts(actor):
        if not User.people().filter(pk=user.pk, is_active=False).update(successor=actor):
            raise Refusal(f"{user} is active. Only the work of a deactivated account can be taken over.")
        User.objects.filter(successor=user).update(successor=actor)
        audit.record(actor, "user.take_over", user)
    user.refresh_from_db()


def _end_sessions(user: User) -> None:
    unexpired = Session.objects.filter(expire_date__gt=timezone.now()).iterator()
    keys = [session.pk for session in unexpired if session.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=keys).delete()


def password_link(actor: User, user: User) -> str:
    """Return a link that asks for a new password and then signs the user in. Earlier links stop working."""
    with managing_accounts(actor):
        if not User.people().filter(pk=user.pk, is_active=True).update(link_serial=F("link_serial") + 1):
            raise Refusal(f"{user} is deactivated. Activate the account first.")
        user.refresh_from_db()
        audit.record(actor, "user.link", user)
    return link_to(f"{int_to_base36(user.pk)}-{LinkTokens().make_token(user)}")


def link_to(key: str) -> str:
    return f"{settings.BASE_URL}/{LINK_PATH}{key}/"


def mail_link(user: User, link: str) -> bool:
    """Send the password link by e-mail, and return whether it was sent."""
    subject = "Set a new password" if user.last_login else "You are invited"
    body = (
        f"Your user name in Tierflow is {user}. Open this link to choose a password:\n\n{link}\n\n"
        "It works once, for three days. If you did not expect it, ignore this message.\n"
    )
    return bool(settings.EMAIL_HOST and user.email) and send_mail([user.email], subject, body)


@transaction.atomic
def first_administrator_link() -> str | None:
    """Return a password link for the first administrator of a new installation.

    Return None once a system administrator has a password or has signed in.
    """
    administrators = list(User.people().filter(is_superuser=True, is_active=True).order_by("pk"))
    if any(user.has_usable_password() or user.last_login for user in administrators):
        return None
    if not administrators and User.objects.filter(username__iexact=FIRST_ADMINISTRATOR).exists():
        return None
    system = User.system()
    first = administrators[0] if administrators else create_user(system, FIRST_ADMINISTRATOR, is_administrator=True)
    return password_link(system, first)


def _validate_user(user: User) -> None:
    try:
        user.clean_fields()
    except ValidationError as error:
        raise Refusal(f"Cannot save the user {user.username[:150]!r}. {' '.join(error.messages)}") from None
    others = User.objects.exclude(pk=user.pk)
    if taken := others.filter(username__iexact=user.username).first():
        raise Refusal(f"There is a user {taken} already. Choose another name.")
    if user.email and (taken := others.filter(email=user.email).first()):
        raise Refusal(f"{user.email} is the address of {taken} already. Each account needs its own.")
