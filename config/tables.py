"""Making the application's tables in an empty database."""

from collections.abc import Collection

from django.db import connection
from django.db.migrations.executor import MigrationExecutor


def create_tables(migrations: Collection[tuple[str, str]]) -> None:
    """As these migrations would leave them, in a fraction of the time. Follow it with `migrate`, for its signals.

    Running them rebuilds most models after each of their operations. Their RunSQL and RunPython operations are
    left out, as there are no rows to change: what an empty database needs beside models belongs in `post_migrate`.
    """
    executor = MigrationExecutor(connection)
    with connection.schema_editor() as editor:
        for model in executor.loader.project_state(list(migrations)).apps.get_models():
            editor.create_model(model)
    for migration, _ in executor.migration_plan(list(migrations)):
        executor.record_migration(migration)  # type: ignore[call-arg, arg-type]  # the stub is wrong
