"""Restore a backup into an empty home."""

from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psycopg
from django import db
from django.conf import settings

from config import programs
from config.backups.archive import opened
from config.backups.restoring import restore
from config.home import BI_PORT_FILE, RESTORED_PORT_FILE, Home
from config.servers import stores
from config.servers.supervisor import supervising
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--without-secrets", action="store_true", help="continue if the key to secrets is lost")

    def check_home(self) -> None:
        """Accept any home. `handle` creates it once the backup has proved to be valid."""

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        home = Home(settings.HOME)
        with opened(file) as (archive, manifest), ExitStack() as stack:
            home.create()
            supervisor = stack.enter_context(supervising(home))
            programs.provide(self.stdout.write, required=settings.EMBEDDED_POSTGRES)
            stores.start_postgres(supervisor)
            try:
                restore(home, archive, manifest, options["without_secrets"])
            except (psycopg.Error, db.Error) as error:
                raise Refusal(f"Nothing was restored: {str(error).splitlines()[0]}") from None
            if manifest.bi_port and settings.EMBEDDED_POSTGRES:
                # The first start takes the port, because the old installation may still be using it now.
                home.write(RESTORED_PORT_FILE, str(manifest.bi_port))
                (home.path / BI_PORT_FILE).unlink()
        self.stdout.write(f"Restored the backup of {manifest.taken_at:%Y-%m-%d %H:%M} UTC. `tierflow start` runs it.")
