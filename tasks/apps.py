from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_save


class TasksConfig(AppConfig):
    name = "tasks"

    def ready(self) -> None:
        from tasks.alerts.notices import notify_of_failure, notify_of_warnings
        from tasks.definition.signals import dtp_saved
        from tasks.production.triggers.successes import notice_success
        from tasks.state.runs import run_failed, run_succeeded
        from tasks.uses.datasets import find_uses
        from variables.usage import FINDERS, INDIRECT_FINDERS
        from workspaces.datasets.uses import (
            column_renaming,
            columns_changing,
            published_users_wanted,
            queries_changed,
            rewriting_wanted,
            typology_chosen,
            uses_wanted,
        )
        from workspaces.sources.connections import connection_renamed

        FINDERS.append("tasks.uses.globals.find_uses")
        INDIRECT_FINDERS.append("tasks.uses.derived_values.find_indirect_uses")
        uses_wanted.connect(find_uses)
        run_failed.connect(notify_of_failure)
        run_succeeded.connect(notice_success)
        run_succeeded.connect(notify_of_warnings)
        published_users_wanted.connect(find_published_users)
        columns_changing.connect(columns_will_change)
        queries_changed.connect(update_followers)
        rewriting_wanted.connect(review_column)
        column_renaming.connect(rename_column)
        typology_chosen.connect(change_typology)
        connection_renamed.connect(follow_connection)
        dtp_saved.connect(update_schedule)
        post_save.connect(workspace_saved, "workspaces.Workspace")


def columns_will_change(**signal: Any) -> None:
    from tasks.uses.loadings import record_loadings

    record_loadings(**signal)


def update_followers(**signal: Any) -> Any:
    from tasks.definition import followers

    return followers.update_followers(**signal)


def review_column(**signal: Any) -> Any:
    from tasks.renaming import renames

    return renames.review_column(**signal)


def rename_column(**signal: Any) -> list[str]:
    from tasks.renaming import renames

    return renames.rename_column(**signal)


def follow_connection(**signal: Any) -> None:
    from tasks.renaming import labels

    labels.follow_connection(**signal)


def workspace_saved(instance: Any, **signal: Any) -> None:
    from tasks.production.schedules import follow_settings

    follow_settings(instance)


def update_schedule(actor: Any, dtp: Any, **signal: Any) -> None:
    from tasks.production.schedules import follow_save

    follow_save(actor, dtp)


def change_typology(actor: Any, activity_id: int, typology: str, **signal: Any) -> None:
    from tasks.definition.activities import set_typology

    set_typology(actor, activity_id, typology)


def find_published_users(**signal: Any) -> list[str]:
    from tasks.uses.published import published_users

    return published_users(**signal)
