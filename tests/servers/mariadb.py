"""The system's MariaDB, with a data folder of its own, behind a relay."""

import getpass
import os
import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pymysql

from config.ports import LOOPBACK, unused_port
from tests.prerequisites import lacking
from tests.servers.programs import serving
from tests.servers.relay import Relay

USER, PASSWORD = "tester", "sésame ouvre-toi"
START = f"""
set names utf8mb4;
create database erp character set utf8mb4;
grant all on *.* to {USER}@'{LOOPBACK}' identified by '{PASSWORD}';
"""


class MariaDB(NamedTuple):
    port: int
    relay: Relay

    def connect(self, **options):
        place = {"host": LOOPBACK, "port": self.port, "database": "erp", "ssl_disabled": True}
        return pymysql.connect(**place, user=USER, password=PASSWORD.encode(), autocommit=True, **options)

    def execute(self, *statements):
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()


@contextmanager
def mariadb_server(*options):
    """Its one user may do everything, so that only Tierflow keeps a connection from writing."""
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    program = program or lacking("MariaDB is missing. On Debian, install mariadb-server-core.")
    with TemporaryDirectory(prefix="mariadb-") as name:
        folder, port = Path(name), unused_port()
        (folder / "data").mkdir()
        (folder / "start.sql").write_text(START)
        settings = [
            f"--datadir={folder}/data",
            f"--socket={folder}/socket",
            f"--user={getpass.getuser()}",
            f"--bind-address={LOOPBACK}",
            f"--port={port}",
            "--skip-name-resolve",
            "--innodb-log-file-size=16M",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        tables = Path(program).parents[1].glob("share/m*/m*_system_tables.sql")
        script = f"create database mysql;\nuse mysql;\n{next(tables).read_text()}"
        command = [program, "--no-defaults", *settings]
        subprocess.run([*command, "--bootstrap"], input=script.encode(), check=True, capture_output=True)
        with (
            serving([*command, f"--init-file={folder}/start.sql", *options], port, folder / "log"),
            closing(Relay(port)) as relay,
        ):
            yield MariaDB(port, relay)
