"""Encrypt all secrets and passwords with a new key."""

from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection

from config.home import Home
from workspaces import audit
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand
from workspaces.models import User
from workspaces.utilities.secrets import current_keys, reencrypt_all


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--drop-old", action="store_true", help="create no new key, and delete all but the newest")

    def handle(self, *args: Any, **options: Any) -> None:
        from cryptography.fernet import Fernet

        file, drops = settings.ENCRYPTION_KEY_FILE, options["drop_old"]
        if drops and not file:
            raise Refusal("The keys come from TIERFLOW_ENCRYPTION_KEYS. Run `rotatekeys`, then remove old ones there.")
        with rotation_lock():
            # A key is on disk before anything is encrypted with it, and is deleted only once nothing uses it.
            if file and not drops:
                write_keys(file, [Fernet.generate_key().decode(), *current_keys()])
            count = reencrypt_all()
            if file and drops:
                write_keys(file, current_keys()[:1])
            audit.record(User.system(), "keys.drop" if drops else "keys.rotate", "encryption keys")
        self.stdout.write(f"Values encrypted with the newest key: {count}. Older keys kept: {len(current_keys()) - 1}.")


def write_keys(file: Path, keys: list[str]) -> None:
    Home(file.parent).write(file.name, "\n".join(keys))


@contextmanager
def rotation_lock() -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute("select pg_advisory_lock(hashtext('rotatekeys'), 0)")
        try:
            yield
        finally:
            cursor.execute("select pg_advisory_unlock(hashtext('rotatekeys'), 0)")
