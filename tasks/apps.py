from django.apps import AppConfig
from django.db.models.signals import post_save
from django.dispatch import Signal
from django.utils.module_loading import import_string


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
            effects_wanted,
            file_rows_wanted,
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
        connect_lazily(published_users_wanted, "tasks.uses.published.published_users")
        connect_lazily(columns_changing, "tasks.uses.loadings.record_loadings")
        connect_lazily(effects_wanted, "tasks.lineage.report.effects_of")
        connect_lazily(file_rows_wanted, "tasks.engines.samples.browse_files")
        connect_lazily(queries_changed, "tasks.definition.followers.update_followers")
        connect_lazily(rewriting_wanted, "tasks.renaming.renames.review_column")
        connect_lazily(column_renaming, "tasks.renaming.renames.rename_column")
        connect_lazily(typology_chosen, "tasks.definition.activities.set_typology")
        connect_lazily(connection_renamed, "tasks.renaming.labels.follow_connection")
        connect_lazily(dtp_saved, "tasks.production.schedules.follow_save")
        connect_lazily(post_save, "tasks.production.schedules.follow_settings", sender="workspaces.Workspace")


def connect_lazily(signal: Signal, receiver: str, sender: str | None = None) -> None:
    """Connect a receiver that is imported at its first call, so that commands start sooner."""
    signal.connect(lambda **arguments: import_string(receiver)(**arguments), sender, weak=False)
