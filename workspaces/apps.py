from typing import Any

from django.apps import AppConfig
from django.db import connections
from django.db.models.signals import post_migrate

APPEND_ONLY = """
create or replace function refuse_audit_change() returns trigger language plpgsql as
$$ begin raise exception 'The audit log is append-only.'; end $$;

create or replace trigger append_only before update or delete or truncate on workspaces_auditevent
for each statement execute function refuse_audit_change()
"""


def protect_audit_log(using: str, **signal: Any) -> None:
    with connections[using].cursor() as cursor:
        cursor.execute(APPEND_ONLY)


class WorkspacesConfig(AppConfig):
    name = "workspaces"

    def ready(self) -> None:
        post_migrate.connect(protect_audit_log, sender=self)
