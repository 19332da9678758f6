"""Create a user, and print a one-time link for setting the password."""

from argparse import ArgumentParser
from typing import Any

from workspaces.accounts import users
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand
from workspaces.models import User


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--admin", action="store_true", help="make a system administrator")
        parser.add_argument("--email", default="", help="for notifications, password reset and single sign-on")
        parser.add_argument("--reset", action="store_true", help="print a new link for an existing user")

    def handle(self, *args: Any, name: str, admin: bool, email: str, reset: bool, **options: Any) -> None:
        system = User.system()
        user = User.people().filter(username__iexact=name).first()
        if user and not reset:
            raise Refusal(f"There is a user {user} already. Add --reset for a new password link.")
        if reset and not user:
            raise Refusal(f"There is no user {name}. Leave out --reset to create one.")
        if user:
            users.update_user(system, user, email or user.email, user.first_name, admin or user.is_superuser)
        else:
            user = users.create_user(system, name, email, is_administrator=admin)
        self.stdout.write(users.password_link(system, user))
