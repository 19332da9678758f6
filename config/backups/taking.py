"""Writing a backup."""

from itertools import groupby
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.utils import timezone

from config.backups.archive import FORMAT, MANIFEST, SESSIONS, Manifest, Rows, fingerprint, is_backup, write_rows
from config.backups.snapshots import DATASET_TABLES, consistent_snapshots
from workspaces.errors import Refusal
from workspaces.management.output import atomic_write
from workspaces.sources import loaded_files
from workspaces.utilities.secrets import current_keys
from workspaces.warehouse import versions
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.connections import Connection

APPLICATION_TABLES = """
    select relname::text, array(
        select attname::text from pg_attribute
        where attrelid = pg_class.oid and attnum > 0 and not attisdropped and attgenerated = '' order by attnum
    )
    from pg_class where relnamespace = 'public'::regnamespace and relkind = 'r' and relname <> 'django_migrations'
    order by 1
"""
SEQUENCES = "select sequencename::text, last_value from pg_sequences where schemaname = 'public' and last_value > 0"
EXPORTS = "workspaces_export"
# Exports are large copies of rows that the backup already has, and they last only a day.
WITHOUT_EXPORTS = {
    EXPORTS: "false",
    "workspaces_storedfile": f"id not in (select file_id from {EXPORTS} where file_id is not null)",
    "workspaces_chunk": f"file_id not in (select file_id from {EXPORTS} where file_id is not null)",
}
RECEIPTS = Rows(member="datasets/receipts", table=("tierflow", "receipts"), columns=["token", "content", "written_at"])
VERSIONS = Rows(member="datasets/versions", table=("tierflow", "versions"), columns=versions.COLUMNS)
KEPT_DATASETS = Rows(member="datasets/kept", table=("tierflow", "kept_datasets"), columns=["schema", "dataset", "days"])
LOADED_FILES = Rows(
    member="datasets/loaded_files",
    table=("tierflow", "loaded_files"),
    columns=["schema", "dataset_id", *loaded_files.COLUMNS],
)
FORGOTTEN_FILES = Rows(
    member="datasets/forgotten_files", table=("tierflow", "forgotten_files"), columns=[*LOADED_FILES.columns, "until"]
)


def take_backup(path: Path) -> Manifest:
    """Write a backup. This reads the catalogs instead of models, so it also works on data that is not migrated yet."""
    with (
        atomic_write(path, mode=0o600) as file,
        ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive,
        consistent_snapshots() as (application, datasets),
    ):
        if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_backup(path))):
            raise Refusal(f"{path} exists and is not a Tierflow backup. Choose another name.")
        manifest = describe(application, datasets)
        for rows in manifest.application:
            write_rows(archive, application, rows)
        # An open snapshot prevents vacuum from removing the steps' old row versions.
        application.rollback()
        for rows in manifest.datasets:
            write_rows(archive, datasets, rows)
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def describe(application: Connection, datasets: Connection) -> Manifest:
    tables: list[Table] = []
    for schema, found in groupby(datasets.execute(DATASET_TABLES).fetchall(), key=lambda table: table[0]):
        tables += read_tables(datasets, schema, [name for _, name in found]).values()
    dataset_rows = [
        Rows(member=f"datasets/{each.schema}.{each.name}", table=(each.schema, each.name), columns=each.names)
        for each in tables
    ]
    # Data that is not upgraded yet has no versions.
    if datasets.execute("select where to_regclass('tierflow.versions') is not null").rowcount:
        dataset_rows += [VERSIONS, KEPT_DATASETS]
    for rows in (LOADED_FILES, FORGOTTEN_FILES):
        if datasets.execute("select where to_regclass(%s) is not null", [".".join(rows.table)]).rowcount:
            dataset_rows.append(rows)
    return Manifest(
        format=FORMAT,
        version=settings.VERSION,
        taken_at=timezone.now(),
        encryption_keys=current_keys() if settings.ENCRYPTION_KEY_FILE else [],
        key_fingerprints=[] if settings.ENCRYPTION_KEY_FILE else [fingerprint(key) for key in current_keys()],
        bi_port=settings.BI_PORT if settings.EMBEDDED_POSTGRES else None,
        migrations=application.execute("select app, name from django_migrations order by id").fetchall(),
        sequences=dict(application.execute(SEQUENCES).fetchall()),
        application=_application_rows(application),
        tables=tables,
        datasets=[RECEIPTS, *dataset_rows],
    )


def _application_rows(application: Connection) -> list[Rows]:
    tables: dict[str, list[str]] = dict(application.execute(APPLICATION_TABLES).fetchall())
    conditions = WITHOUT_EXPORTS if EXPORTS in tables else {}
    return [
        Rows(
            member=f"application/{name}", table=("public", name), columns=names, condition=conditions.get(name, "true")
        )
        for name, names in tables.items()
        if name != SESSIONS
    ]
