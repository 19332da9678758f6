"""Notifications in the application, and by e-mail if a mail server is configured."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from textwrap import shorten

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.db import transaction

from workspaces.models import Notification, User
from workspaces.models.user import SYSTEM_NAME

logger = logging.getLogger(__name__)


def notify(users: Iterable[User], text: str, url: str = "") -> None:
    """Notify the active users among `users`.

    `url` is a path, and `text` must not contain a variable's value. Nothing is sent if the transaction rolls back.
    """
    recipients = {user for user in users if user.is_active and user.username != SYSTEM_NAME}
    Notification.objects.bulk_create(Notification(user=user, text=text, url=url) for user in recipients)
    addresses = [user.email for user in recipients if user.email]
    if settings.EMAIL_HOST and addresses:
        body = f"{text}\n\n{settings.BASE_URL}{url}\n"
        transaction.on_commit(partial(send_mail, addresses, shorten(text, 120, placeholder="…"), body))


def send_mail(addresses: list[str], subject: str, body: str) -> bool:
    """Send a message to each address, and return whether the server accepted them all.

    Errors are only logged, so that a rejected address or an unreachable server does not fail other work.
    """
    server, sent = get_connection(), 0
    for address in addresses:
        try:
            server.open()
        except OSError:
            logger.exception("Cannot reach the mail server")
            break
        try:
            sent += EmailMessage(f"[Tierflow] {subject}", body, to=[address], connection=server).send()
        except (OSError, ValueError):
            logger.exception("Cannot send e-mail to %s", address)
            # Some servers disconnect after a rejection, so the next address gets a new connection.
            with suppress(OSError):
                server.close()
    with suppress(OSError):
        server.close()
    return sent == len(addresses)
