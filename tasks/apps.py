from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "tasks"

    def ready(self) -> None:
        from tasks.dataset_uses import find_uses
        from variables.usage import FINDERS
        from workspaces.uses import uses_wanted

        FINDERS.append("tasks.global_uses.find_uses")
        uses_wanted.connect(find_uses)
