"""The base of all Tierflow commands: acting as a user, reporting errors and exit statuses."""

import errno
import json
import sys
from argparse import ArgumentParser
from datetime import date
from typing import Any, NoReturn

import psycopg
from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from django.db import OperationalError

from workspaces.errors import Refusal
from workspaces.management.arguments import text_of
from workspaces.management.process import REFUSED
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.utilities.option_names import Interface, messages_for
from workspaces.utilities.temporary import collecting_temporary_files

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class TierflowCommand(BaseCommand):
    """A command whose help is its module's docstring, which `tierflow --help` reads without importing it."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    wants_json = False
    last_wait = ""
    interface: Interface = "command"
    """How messages name options. Servers and workers use "page", because their messages are read in the browser."""

    def run_from_argv(self, argv: list[str]) -> None:
        self.wants_json = "--json" in argv
        with collecting_temporary_files():
            super().run_from_argv(argv)

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **options)
        parser.register("type", None, text_of)
        parser.description = sys.modules[self.__module__].__doc__
        if self.wants_json:
            advice = f"See `{parser.prog} --help`."
            parser.error = lambda message: self.refuse(f"{message}. {advice}", {"json": True})  # type: ignore[method-assign]
        return parser

    def execute(self, *args: Any, **options: Any) -> None:
        try:
            self.check_home()
            with messages_for(self.interface):
                super().execute(*args, **options)
        except Refusal as refusal:
            self.refuse(str(refusal), options)
        except (OperationalError, psycopg.OperationalError) as error:
            cause = str(error).partition("\n")[0]
            self.refuse(f"Cannot reach the database. Is `tierflow start` running for this home? ({cause})", options)
        except OSError as error:
            if error.errno not in NO_SPACE:
                raise
            self.refuse(f"Cannot write a temporary file: {error.strerror}. Free some space, or set TMPDIR.", options)

    def check_home(self) -> None:
        if settings.HOME_PROBLEM:
            raise Refusal(settings.HOME_PROBLEM)

    def refuse(self, message: str, options: dict[str, Any]) -> NoReturn:
        if options.get("json"):
            self.print_json({"error": message})
        else:
            self.stderr.write(message)
        sys.exit(REFUSED)

    def show_wait(self, reason: str) -> None:
        """Say why the command waits, unless the reason has not changed."""
        if reason != self.last_wait:
            self.stderr.write(reason)
        self.last_wait = reason

    def print_json(self, reply: object) -> None:
        self.stdout.write(json.dumps(reply, ensure_ascii=False))


def add_actor(parser: ArgumentParser) -> None:
    parser.add_argument("--as", dest="actor", metavar="USER", help="act with this user's permissions")


def add_environment(parser: ArgumentParser) -> None:
    parser.add_argument("--env", choices=["dev", "prod"], help="in a Dev-Prod workspace (default: dev)")


def add_moment(parser: ArgumentParser) -> None:
    moment = parser.add_mutually_exclusive_group()
    moment.add_argument("--as-of", metavar="TIME", help="read the datasets as they were at this time")
    moment.add_argument("--before-run", type=int, metavar="RUN", help="read them as they were when this run started")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def actor_of(options: dict[str, Any]) -> User:
    name = options.get("actor")
    if name is None:
        return User.system()
    if user := User.people().filter(username__iexact=name, is_active=True).first():
        return user
    raise Refusal(f"There is no active user {name}. Create one with `tierflow adduser`.")


def workspace_of(options: dict[str, Any], actor: User) -> Workspace:
    return Workspace.objects.get_permitted(actor, Action.VIEW, code=options["workspace"])


def parse_date_option(option: str, written: str) -> date:
    try:
        return date.fromisoformat(written)
    except ValueError:
        raise Refusal(f"{option} {written} is not a date. Write it as 2026-03-31.") from None
