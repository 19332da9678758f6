from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_save


class TasksConfig(AppConfig):
    name = "tasks"

    def ready(self) -> None:
        from tasks.dataset_uses import find_uses
        from variables.usage import FINDERS
        from workspaces.uses import uses_wanted

        FINDERS.append("tasks.global_uses.find_uses")
        uses_wanted.connect(find_uses)
        post_save.connect(workspace_saved, "workspaces.Workspace")


def workspace_saved(instance: Any, **signal: Any) -> None:
    from tasks.production.schedules import follow_zone

    follow_zone(instance)
