from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "tasks"

    def ready(self) -> None:
        from variables.usage import FINDERS

        FINDERS.append("tasks.global_uses.find_uses")
