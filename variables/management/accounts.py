"""The arguments that `grant` and `revoke` share."""

from argparse import ArgumentParser
from typing import Any

from variables.accounts import find_group, find_person
from variables.models.grant import Account
from workspaces.management.base import add_actor, workspace_of
from workspaces.models import User


def add_variable_and_account(parser: ArgumentParser) -> None:
    parser.add_argument("variable", help="a global variable's name")
    account = parser.add_mutually_exclusive_group(required=True)
    account.add_argument("--user", metavar="NAME", help="a person")
    account.add_argument("--group", metavar="NAME", help="the members of a group")
    account.add_argument("--workspace", metavar="CODE", help="a workspace's production account")
    add_actor(parser)


def account_of(options: dict[str, Any], actor: User) -> Account:
    if options["group"] is not None:
        return find_group(options["group"])
    return workspace_of(options, actor) if options["user"] is None else find_person(options["user"])
