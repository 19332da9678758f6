"""Write a consistent copy of the whole installation, while runs continue."""

from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.conf import settings

from config.backups.taking import take_backup
from config.home import Home
from config.servers import stores
from config.servers.supervisor import supervising
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        with ExitStack() as stack:
            if settings.EMBEDDED_POSTGRES and not stores.postgres_answers():
                if not (settings.HOME / "postgres" / "data").exists():
                    raise Refusal(f"The home {settings.HOME} contains no installation. Check TIERFLOW_HOME.")
                stores.start_postgres(stack.enter_context(supervising(Home(settings.HOME))))
            manifest = take_backup(file)
        keys = "It contains the keys" if manifest.encryption_keys else "A restore needs TIERFLOW_ENCRYPTION_KEYS"
        self.stdout.write(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB). Keep it private. {keys}.")
