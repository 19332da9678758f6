"""Restoring a backup into an empty installation."""

from zipfile import ZipFile

from django.conf import settings
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from config.backups.archive import SESSIONS, Manifest, fingerprint, read_rows
from config.databases import migrate
from config.home import Home
from tasks.models import DebugPartition, Lease, Run
from tasks.state.runs import request_cancel
from workspaces import audit
from workspaces.errors import Refusal
from workspaces.models import User, Workspace
from workspaces.utilities.secrets import count_unreadable, current_keys
from workspaces.warehouse import ddl, logins, versions
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.install import install_functions
from workspaces.warehouse.names import Site, quoted
from workspaces.warehouse.partitions import distribute

ANY_TABLE = (
    "select from pg_class where relkind in ('r', 'p') and pg_get_userbyid(relowner) = current_user and oid >= 16384"
)


def restore(home: Home, archive: ZipFile, manifest: Manifest, without_secrets: bool) -> None:
    """Restore everything or nothing. The next start sets the logins' passwords and grants."""
    loader = MigrationLoader(connection)
    if set(manifest.migrations) - set(loader.disk_migrations):
        raise Refusal(f"This backup is from the newer Tierflow {manifest.version}. Restore it with that version.")
    keys = (settings.ENCRYPTION_KEY_FILE and manifest.encryption_keys) or current_keys()
    with connect_as_owner() as owner:
        if loader.applied_migrations or owner.execute(ANY_TABLE).rowcount:
            raise Refusal(f"The home {home.path} is in use: it contains an installation. Restore into an empty one.")
        with transaction.atomic(), owner.transaction():
            restore_application(archive, manifest)
            if not without_secrets:
                require_keys(manifest, keys)
            restore_datasets(owner, archive, manifest)
            clear_transient_state()
            audit.record(User.system(), "installation.restore", f"backup of {manifest.taken_at:%Y-%m-%d %H:%M} UTC")
            if manifest.encryption_keys:
                home.write("encryption-keys", "\n".join(manifest.encryption_keys))


def require_keys(manifest: Manifest, keys: list[str]) -> None:
    if not (count := count_unreadable(keys)):
        return
    if set(manifest.encryption_keys) - set(keys):
        remedy = "The backup contains its keys: unset TIERFLOW_ENCRYPTION_KEYS, and they are put into the home."
    else:
        missing = [each for each in manifest.key_fingerprints if each not in map(fingerprint, keys)]
        which = f" (the SHA-256 of a missing key starts with {' or '.join(missing)})" if missing else ""
        remedy = f"Set TIERFLOW_ENCRYPTION_KEYS to the keys that the installation used{which}."
    raise Refusal(
        f"Nothing was restored, because the key is missing for {count} of the backup's secrets and passwords. {remedy} "
        "If the key is lost, add --without-secrets, and set them again afterwards."
    )


def restore_application(archive: ZipFile, manifest: Manifest) -> None:
    """Load the rows into the tables of the backup's version, and then migrate them like any older data."""
    MigrationExecutor(connection).migrate(list(dict(manifest.migrations).items()))
    connection.connection.execute("set constraints all deferred")
    for rows in manifest.application:
        # Backups of format 1 contain sessions.
        if rows.table[1] != SESSIONS:
            read_rows(archive, connection.connection, rows)
    with connection.cursor() as cursor:
        for name, value in manifest.sequences.items():
            if name != "django_migrations_id_seq":
                cursor.execute("select setval(%s, %s)", [quoted("public", name), value])
        cursor.execute("analyze")
    migrate()


def restore_datasets(owner: Connection, archive: ZipFile, manifest: Manifest) -> None:
    install_functions(owner)
    for workspace in Workspace.objects.all():
        for environment in workspace.environments:
            logins.provision(owner, Site.of(workspace, environment))
    for table in manifest.tables:
        owner.execute(";".join([f"create schema if not exists {quoted(table.schema)}", *ddl.create(table)]))
    for rows in manifest.datasets:
        read_rows(archive, owner, rows)
    for table in manifest.tables:
        distribute(owner, table)
        owner.execute(";".join([*ddl.add_key_and_indexes(table), f"analyze {table.sql}"]))
        if table.schema == versions.HISTORY_SCHEMA:
            owner.execute("select tierflow.index_kept_table(%s)", [table.name])
    owner.execute("select setval('tierflow.version_ids', max(id)) from tierflow.versions")


def clear_transient_state() -> None:
    Lease.objects.all().delete()
    DebugPartition.objects.all().delete()
    request_cancel(Run.objects.filter(trigger=Run.Trigger.DEBUG))
