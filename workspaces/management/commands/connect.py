"""Define a connection to a database or a store of files, and choose the workspaces that may use it."""

import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand, actor_of, add_actor, workspace_of
from workspaces.models import Connection
from workspaces.permissions import require_system_administrator
from workspaces.sources.connections import MAX_PASSWORD_LENGTH, configure, save_connection, try_connection
from workspaces.sources.connectors.registry import connector_of
from workspaces.sources.connectors.urls import EXAMPLES, parse_url


def ask_password(label: str) -> str | None:
    """Return None for an empty answer, which keeps the stored password."""
    if sys.stdin is None:
        return None
    try:
        answer = getpass(f"{label}: ") if sys.stdin.isatty() else sys.stdin.read(MAX_PASSWORD_LENGTH + 3)
        return answer.encode().decode().removesuffix("\n").removesuffix("\r") or None
    except EOFError:
        return None
    except UnicodeError:
        raise Refusal("The password is not valid text. Write it in UTF-8.") from None


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("url", help=f"{EXAMPLES}. A password is asked for, or read from standard input")
        parser.add_argument(
            "--workspace", action="append", metavar="CODE", help="may use it; may be repeated (default: as before)"
        )
        add_actor(parser)

    def handle(self, *args: Any, name: str, url: str, **options: Any) -> None:
        actor = actor_of(options)
        require_system_administrator(actor, "define connections")
        connection = Connection.objects.filter(name=name).first() or Connection(name=name)
        workspaces = [workspace_of({"workspace": code}, actor) for code in options["workspace"] or ()]
        workspaces = workspaces or (list(connection.workspaces.all()) if connection.pk else [])
        scheme, settings, password = parse_url(url)
        configure(connection, scheme, settings)
        connector = connector_of(connection)
        if password is None and connector.password_label and (connection.user or "user" not in connector.settings):
            password = ask_password(connector.password_label)
        save_connection(actor, connection, password, workspaces)
        allowed = ", ".join(sorted({each.code for each in workspaces})) or "no workspace yet"
        self.stdout.write(f"Saved the connection {name} to {connector.address}, for {allowed}.")
        try:
            self.stdout.write(try_connection(actor, connection))
        except Refusal as refusal:
            self.stderr.write(f"Warning: it does not work yet. {refusal}")
