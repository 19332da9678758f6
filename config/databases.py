"""Creating the application's database and the datasets', and bringing them up to this version."""

import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from psycopg import sql

from config import stamp
from config.functions import install_functions
from tasks.definition.reanalysis import refresh_analyses
from workspaces.errors import Refusal
from workspaces.warehouse.install import install

OLDEST_SERVER = 15
UNICODE_LOCALE = """
    select collctype from pg_collation where collprovider = 'c' and collctype ~* '^(C|en_US)\\.utf-?8$'
    order by collctype collate "C" limit 1
"""
HAS_EXPECTED_LOCALE = "select upper('éi') = 'ÉI' and 'Z' < 'a' and 'z' < 'é'"


def create_missing() -> None:
    try:
        with _connect_to_cluster() as cluster:
            if cluster.info.server_version < OLDEST_SERVER * 10000:
                version = cluster.info.parameter_status("server_version")
                raise Refusal(f"This PostgreSQL is version {version}. Tierflow needs {OLDEST_SERVER} or newer.")
            for keywords in (settings.OWNER_DATABASE, settings.DATA_DATABASE):
                create(cluster, keywords["dbname"])
        _check_locales()
    except psycopg.Error as error:
        reason = str(error).splitlines()[0]
        remedy = (
            "Check the address, the login and, for a verified certificate, `sslrootcert` in TIERFLOW_DATABASE_URL."
            if isinstance(error, psycopg.OperationalError)
            else "TIERFLOW_DATABASE_URL needs a role with CREATEDB and CREATEROLE."
        )
        raise Refusal(f"Cannot use PostgreSQL: {reason}. {remedy}") from error


def _connect_to_cluster() -> psycopg.Connection:
    try:
        return psycopg.connect(**settings.OWNER_DATABASE, autocommit=True)
    except psycopg.OperationalError:
        return psycopg.connect(**{**settings.OWNER_DATABASE, "dbname": "postgres"}, autocommit=True)


def create(cluster: psycopg.Connection, name: str) -> None:
    if not cluster.execute("select from pg_database where datname = %s", [name]).rowcount:
        # Text sorts by code point: fast, the same on every host, and no system upgrade can corrupt an index.
        statement = sql.SQL("create database {} template template0 encoding 'UTF8' lc_collate 'C' {}")
        cluster.execute(statement.format(sql.Identifier(name), _unicode_letters(cluster)))
    cluster.execute(sql.SQL("revoke all on database {} from public").format(sql.Identifier(name)))


def _unicode_letters(cluster: psycopg.Connection) -> sql.Composable:
    """Return the locale options with which upper, ILIKE and regular expressions handle all Unicode letters."""
    if cluster.info.server_version >= 170000:
        return sql.SQL("lc_ctype 'C' locale_provider builtin builtin_locale 'C.UTF-8'")
    found = cluster.execute(UNICODE_LOCALE).fetchone()
    return sql.SQL("locale_provider libc lc_ctype {}").format(found[0] if found else "C.UTF-8")


def _check_locales() -> None:
    """Raise if a database has the wrong encoding or locale. Neither can be changed, so it must be replaced."""
    for keywords in (settings.OWNER_DATABASE, settings.DATA_DATABASE):
        with psycopg.connect(**keywords) as database:
            fits = database.info.parameter_status("server_encoding") == "UTF8"
            if fits and keywords is settings.DATA_DATABASE:
                fits = database.execute(HAS_EXPECTED_LOCALE).fetchone() == (True,)
        if not fits:
            raise Refusal(
                f"The database {keywords['dbname']} has an encoding or locale that would sort or compare text "
                "differently. If it is empty, drop it, and Tierflow creates it. Otherwise run `tierflow backup FILE`, "
                "put a new database name in TIERFLOW_DATABASE_URL, and run `tierflow restore FILE`."
            )


def upgrade() -> None:
    executor = MigrationExecutor(connection)
    loader = executor.loader
    if unknown := sorted(set(loader.applied_migrations) - set(loader.disk_migrations)):
        raise Refusal(
            f"The data was written by a newer Tierflow than {settings.VERSION} (it has the migration "
            f"{'.'.join(unknown[-1])}). Install that version, or restore an older backup into an empty home."
        )
    connection.close()
    stamp.write()
    if executor.migration_plan(loader.graph.leaf_nodes()):
        migrate()
    install_functions()
    install()
    refresh_analyses()


@transaction.atomic
def migrate() -> None:
    """Apply all migrations or none, so that an interrupted upgrade leaves data that the old version still opens."""
    # PostgreSQL cannot alter a table while checks of its changed rows are pending.
    connection.connection.execute("set constraints all immediate")
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
