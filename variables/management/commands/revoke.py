"""Take away the permission to use a global variable."""

from argparse import ArgumentParser
from typing import Any

from variables.access import denied, grants_to
from variables.globals import find_global
from variables.grants import revoke
from variables.management.accounts import account_of, add_variable_and_account
from variables.models import GlobalVariable
from variables.models.grant import Account, account_name
from workspaces.management.base import TierflowCommand, actor_of
from workspaces.models import User


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        add_variable_and_account(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        variable, account = find_global(options["variable"]), account_of(options, actor)
        revoke(actor, variable, account)
        self.stdout.write(f"Revoked {variable} from {account_name(account)}.")
        if not denied(account, [variable.name]):
            self.stdout.write(f"It can still be used: {remaining_permission(variable, account)}.")


def remaining_permission(variable: GlobalVariable, account: Account) -> str:
    if not variable.controlled:
        return "it is not controlled"
    if isinstance(account, User) and (other := grants_to(account).filter(content_object=variable).first()):
        return f"{account_name(other.account)} has a grant"
    return "owners and system administrators need no grant"
