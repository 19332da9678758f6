"""The embedded PostgreSQL."""

import os
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import psycopg
from django.conf import settings
from psycopg import sql

from config.home import Home
from config.ports import LOOPBACK
from config.servers import orphans
from config.servers.account import ServerAccount
from config.servers.reserve import keep_reserve
from config.servers.service import Service
from workspaces.errors import Refusal
from workspaces.warehouse.logins import verifier

SUPERUSER = "postgres"
CONNECTIONS_PER_WORKER_PROCESS = 8
# Each activity reads the whole table of locks, whose size PostgreSQL rounds up to a power of two.
LOCK_TABLE_SIZE = 2**17
BACKGROUND_PROCESSES = 40
ACCESS_RULES = f"""\
local all all scram-sha-256
host all {SUPERUSER} all reject
host all all all scram-sha-256
"""


def service(home: Home, slots: int) -> Service:
    account = ServerAccount()
    folder = home.path / "postgres"
    reachable = account.make_folder(folder)
    if not (folder / "data").exists():
        _create_cluster(home, folder, reachable, account)
    options = {
        "unix_socket_directories": f'"{account.make_folder(home.sockets)}"',
        "listen_addresses": LOOPBACK,
        "port": settings.BI_PORT,
    }
    # Each backend inherits this limit on its private memory. An allocation beyond it fails one query, whereas a kill by
    # the kernel restarts the whole server. Shared memory does not count.
    limited = ["/bin/sh", "-c", f'ulimit -d {settings.QUERY_MEMORY_MB * 1024}; exec "$@"', "sh"]
    command = [*limited, str(settings.PROGRAMS / "postgres"), "-D", f"{reachable}/data"]
    return Service(
        "postgres",
        [*command, *(f"--{name}={value}" for name, value in options.items())],
        home.path / "logs" / "postgres.log",
        stop_signal=signal.SIGINT,
        orphan_signal=signal.SIGQUIT,
        options=account.options(),
        before_start=partial(_prepare_start, folder / "data", home.sockets, slots),
        maintain=partial(keep_reserve, folder),
    )


def _create_cluster(home: Home, folder: Path, reachable: str, account: ServerAccount) -> None:
    """Create the cluster under a temporary name, so that an interrupted first start leaves no partial one."""
    draft = folder / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    password = folder / "password"
    password.write_text(home.read_or_create("superuser-password"))
    password.chmod(0o644)
    command = [str(settings.PROGRAMS / "initdb"), f"--pgdata={reachable}/draft", f"--pwfile={reachable}/password"]
    command += [f"--username={SUPERUSER}", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
    command += ["--no-sync"] if settings.IS_THROWAWAY else []
    result = subprocess.run(command, capture_output=True, text=True, **account.options())
    password.unlink()
    if result.returncode:
        raise Refusal(f"Cannot create a PostgreSQL cluster in {folder}: {result.stderr.strip()}")
    (draft / "pg_hba.conf").write_text(ACCESS_RULES)
    (draft / "postgresql.conf").write_text("")
    draft.rename(folder / "data")


def _prepare_start(data: Path, sockets: Path, slots: int) -> None:
    orphans.end_backends(data)
    keep_reserve(data.parent)
    # The lock files' process may remain as a zombie, which PostgreSQL mistakes for a running server.
    for lock in (data / "postmaster.pid", *sockets.glob(".s.PGSQL.*")):
        lock.unlink(missing_ok=True)
    lines = [f"{name} = '{value}'\n" for name, value in _tuning(data, slots).items()]
    (data / "postgresql.conf").write_text("".join(lines))


def _tuning(data: Path, slots: int) -> dict[str, object]:
    """Return the settings for this machine. postgresql.auto.conf overrides them."""
    megabytes = psutil.virtual_memory().total // 2**20
    cores = os.cpu_count() or 1
    connections = 168 + CONNECTIONS_PER_WORKER_PROCESS * slots
    return {
        "max_connections": connections,
        "max_locks_per_transaction": max(64, LOCK_TABLE_SIZE // (connections + BACKGROUND_PROCESSES)),
        "shared_buffers": f"{min(512, megabytes // 8)}MB",
        "effective_cache_size": f"{megabytes // 2}MB",
        # Sorts, hashes and index builds must move to the disk well before they reach the memory limit.
        "work_mem": f"{min(64, max(4, megabytes // 128), settings.QUERY_MEMORY_MB // 32)}MB",
        "maintenance_work_mem": f"{min(256, megabytes // 16, settings.QUERY_MEMORY_MB // 4)}MB",
        "temp_buffers": f"{min(64, settings.QUERY_MEMORY_MB // 8)}MB",
        "temp_file_limit": f"{settings.TEMP_SPACE_MB}MB",
        "max_wal_size": f"{min(4096, max(96, shutil.disk_usage(data).total // 2**20 // 16))}MB",
        "checkpoint_timeout": "15min",
        "max_parallel_workers_per_gather": max(2, min(8, cores // 2)),
        "random_page_cost": 1.1,
        "jit": "off",
        "client_connection_check_interval": "1s",
        "timezone": "UTC",
        "log_timezone": "UTC",
        # Statements, and the errors that they raise, contain analysts' values.
        "log_min_error_statement": "panic",
        "log_min_messages": "log",
        "log_error_verbosity": "terse",
        "log_checkpoints": "off",
        "fsync": "off" if settings.IS_THROWAWAY else "on",
    }


def superuser_keywords(home: Home, database: str = "postgres") -> dict[str, Any]:
    login = {"dbname": database, "user": SUPERUSER, "password": home.read_or_create("superuser-password")}
    return {**settings.OWNER_DATABASE, **login, "autocommit": True}


def create_owner(home: Home) -> None:
    """Create Tierflow's role, with the same privileges that it requires on an outside server."""
    owner = settings.OWNER_DATABASE
    with psycopg.connect(**superuser_keywords(home)) as cluster, cluster.transaction():
        if not cluster.execute("select from pg_roles where rolname = %s", [owner["user"]]).rowcount:
            create = sql.SQL("create role {} login createdb createrole password {}")
            # Its password is 256 random bits, and every command and change would pay for more rounds.
            cluster.execute(create.format(sql.Identifier(owner["user"]), verifier(str(owner["password"]), rounds=1)))
            cluster.execute("revoke all on database postgres, template1 from public")
            cluster.execute(sql.SQL("grant connect on database postgres to {}").format(sql.Identifier(owner["user"])))
        # The limit is for analysts' queries. Building the key of a large dataset may need more.
        cluster.execute(sql.SQL("alter role {} set temp_file_limit = -1").format(sql.Identifier(owner["user"])))


def restrict_logins(home: Home) -> None:
    with psycopg.connect(**superuser_keywords(home, settings.DATA_DATABASE["dbname"])) as data:
        data.execute(Path(__file__).with_name("restrictions.sql").read_bytes())
