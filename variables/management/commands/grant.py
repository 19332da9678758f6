"""Let a person, a group or a production account use a global variable."""

from argparse import ArgumentParser
from typing import Any

from variables.globals import find_global
from variables.grants import describe_end_date, describe_shortening, grant
from variables.management.accounts import account_of, add_variable_and_account
from variables.models.grant import account_name
from workspaces.management.base import TierflowCommand, actor_of, parse_date_option


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        add_variable_and_account(parser)
        parser.add_argument("--until", metavar="DAY", help="the last day, as 2027-03-31 (default: no end)")

    def handle(self, *args: Any, **options: Any) -> None:
        until = None if options["until"] is None else parse_date_option("--until", options["until"])
        actor = actor_of(options)
        variable, account = find_global(options["variable"]), account_of(options, actor)
        shortening = describe_shortening([variable], account, until)
        grant(actor, [variable], account, until)
        self.stdout.write(f"Granted {variable} to {account_name(account)} {describe_end_date(until)}.")
        if shortening:
            self.stdout.write(shortening)
        if not variable.controlled:
            self.stdout.write(f"{variable} is not under permission control, so for now anyone may use it.")
