"""Take away the permission to use a global variable."""

from argparse import ArgumentParser
from typing import Any

from variables.access import denied
from variables.globals import find_global
from variables.grants import revoke
from variables.management.accounts import account_of, add_variable_and_account
from variables.models.grant import account_name
from workspaces.management.base import TierflowCommand, actor_of


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        add_variable_and_account(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        variable, account = find_global(options["variable"]), account_of(options, actor)
        revoke(actor, variable, account)
        self.stdout.write(f"Revoked {variable} from {account_name(account)}.")
        if not denied(account, [variable.name]):
            why = "owners and system administrators need no grant" if variable.controlled else "it is not controlled"
            self.stdout.write(f"It can still be used: {why}.")
