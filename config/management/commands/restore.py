"""Restore a backup into an empty home."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import psycopg
from django import db
from django.conf import settings

from config import programs
from config.backups.archive import opened
from config.backups.restoring import restore
from config.home import Home
from config.servers import stores
from config.servers.supervisor import supervising
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--without-secrets", action="store_true", help="continue if the key to secrets is lost")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        home = Home(settings.HOME)
        with opened(file) as (archive, manifest), supervising(home) as supervisor:
            programs.provide(self.stdout.write, required=settings.EMBEDDED_POSTGRES)
            stores.start_postgres(supervisor)
            try:
                restore(home, archive, manifest, options["without_secrets"])
            except (psycopg.Error, db.Error) as error:
                raise Refusal(f"Nothing was restored: {str(error).splitlines()[0]}") from None
        self.stdout.write(f"Restored the backup of {manifest.taken_at:%Y-%m-%d %H:%M} UTC. `tierflow start` runs it.")
