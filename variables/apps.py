from typing import Any

from django.apps import AppConfig


class VariablesConfig(AppConfig):
    name = "variables"

    def ready(self) -> None:
        from workspaces.accounts.signals import dependent_work_wanted, user_deactivated

        user_deactivated.connect(owner_deactivated)
        dependent_work_wanted.connect(dependent_work)


def owner_deactivated(actor: Any, user: Any, **signal: Any) -> None:
    from variables.grants import pass_on_requests
    from variables.models import GlobalVariable

    pass_on_requests(actor, GlobalVariable.objects.filter(owner=user))


def dependent_work(user: Any, **signal: Any) -> list[str]:
    from variables.impact import impact_of_deactivation

    return impact_of_deactivation(user)
