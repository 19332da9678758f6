"""A benchmark of a loading from MariaDB, against the driver's own fetch."""

import sys
from collections.abc import Iterator

from pymysql.cursors import SSCursor

from benchmarks.bench import Bench, expect, seconds
from benchmarks.files import peak_megabytes
from benchmarks.report import Figure, Result
from config.ports import LOOPBACK
from tests.servers.mariadb import PASSWORD, USER, mariadb_server

COLUMNS = {"id": "bigint", "account": "text", "day": "date", "at": "timestamp", "amount": "numeric", "note": "text"}
TABLE = """
create table entries engine = MyISAM as select cast(seq as signed) as id, concat('A', seq % 5000) as account,
date '2026-01-01' + interval seq % 365 day as day, timestamp '2026-01-01 00:00:00' + interval seq second as at,
cast(seq / 100 as decimal(18, 2)) as amount, if(seq % 10, concat('Invoice ', md5(seq)), null) as note from seq_1_to_{}
"""
QUERY = "select * from entries"
STAGE = f"""
from config.entry import set_up
set_up("config.settings.lean")
from workspaces.sources.databases import open_query
from workspaces.sources.staging import stage_source
from workspaces.models import Workspace
from workspaces.warehouse.connections import connect_as_owner
source = open_query(Workspace.objects.get(code="databases"), "erp", "{QUERY}", "UTC")
stage_source(connect_as_owner(), "t", source, bool)
"""


def measure(bench: Bench) -> Iterator[Result]:
    rows = bench.sized(1_000_000)
    with mariadb_server() as server:
        server.execute(TABLE.format(rows))
        bench.define("databases")
        url = f"mysql://{USER}:{PASSWORD}@{LOOPBACK}:{server.port}/erp"
        bench.cli("connect", "erp", url, "--workspace", "databases")
        activity = {"code": "a", "target": "entries", "loadings": [{"connection": "erp", "query": QUERY}]}
        datasets = [{"code": "entries", "columns": COLUMNS}]
        bench.define("databases", datasets=datasets, dtps=[{"code": "fetch", "activities": [activity]}])

        def fetch() -> None:
            with server.connect() as connection, connection.cursor(SSCursor) as cursor:
                cursor.execute(QUERY)
                expect("fetched rows", sum(1 for _ in cursor.fetchall_unbuffered()), rows)

        def load() -> float:
            bench.data.execute("truncate databases.entries")
            span = bench.span("databases", "fetch")
            bench.expect("select count(*), sum(amount) * 100 from databases.entries", rows, rows * (rows + 1) // 2)
            return span

        times = bench.medians({"fetch": lambda: seconds(fetch), "load": load})
        yield Figure(f"Loading {rows:,} rows from MariaDB", times["load"], base=("PyMySQL", times["fetch"]), most=1.5)
        yield Figure("Memory: reading them", peak_megabytes(sys.executable, "-c", STAGE), "MB", most=300)
    bench.data.execute("truncate databases.entries")
