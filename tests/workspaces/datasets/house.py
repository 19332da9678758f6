"""A workspace to try things in."""

import secrets

from django.utils import timezone

from tasks.debug.copies import make_copies
from tasks.models import Dtp, Run
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import save_dataset
from workspaces.datasets.sharing import set_shares
from workspaces.lifecycle import create_workspace
from workspaces.models import User
from workspaces.spec import DatasetSpec
from workspaces.warehouse.connections import connect
from workspaces.warehouse.names import Login, Site


def unique(prefix):
    return f"{prefix}_{secrets.token_hex(4)}"


class House:
    def __init__(self, **settings):
        self.actor = User.system()
        self.workspace = create_workspace(self.actor, unique("w"), **settings)
        self.code = self.workspace.code

    def site(self, env=None, debug_run=None):
        return Site.of(self.workspace, self.workspace.environment(env), debug_run)

    def save(self, code, columns, key=(), typologies=(), env=None, on_wait=None, **options):
        spec = DatasetSpec(code=code, columns=columns, key=key, typologies=typologies)
        env = self.workspace.environment(env)
        with changing(self.workspace, env, [code if options.get("renames") else spec], on_wait=on_wait) as change:
            return save_dataset(change, self.actor, self.workspace, env, spec, **options)

    def share(self, code, *guests):
        with changing(self.workspace) as change:
            return set_shares(change, self.actor, self.workspace, code, [guest.code for guest in guests])

    def sql(self, statement, login=Login.RUNNER, **where):
        with connect(self.site(**where), login) as connection:
            connection.execute("set default_transaction_read_only = off")
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def debug(self, *codes, user=None):
        """The copies of a debug run that has ended."""
        dtp, _ = Dtp.objects.get_or_create(
            workspace=self.workspace, code="main", defaults={"document": {"code": "main"}}
        )
        now = timezone.now()
        run = Run.objects.create(
            workspace=self.workspace,
            dtp=dtp,
            environment=self.workspace.editing_environment,
            trigger="debug",
            state="succeeded",
            started_by=user or self.actor,
            snapshots={},
            timezone="UTC",
            scheduled_at=now,
            business_date=now.date(),
            frozen_at=now,
        )
        make_copies(run, codes)
        return run.debug_partition
