"""Benchmarks of loading and exporting, compared with psql's \\copy."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow.parquet
from django.conf import settings
from psycopg.conninfo import make_conninfo

from benchmarks.bench import Bench, expect, seconds
from benchmarks.flights import COLUMNS, ROWS, flights_file, tenfold
from benchmarks.report import Figure, Result
from config.entry import PROGRAM, ROOT
from workspaces.files.options import ReadOptions
from workspaces.loads.loading import Load, load_file
from workspaces.models import Connection, User, Workspace
from workspaces.sources.connections import delete_connection, save_connection

# A child inherits its parent's peak memory, so a small intermediate process starts the command.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
STAGE = """
import sys
from config.entry import set_up
set_up("config.settings.lean")
from workspaces.sources.databases import open_query
from workspaces.sources.staging import stage_source
from workspaces.models import Workspace
from workspaces.warehouse.connections import connect_as_owner
code = sys.argv[1]
owner = connect_as_owner()
stage_source(owner, "t", open_query(Workspace.objects.get(code=code), code, f"table {code}.flights", "UTC"), bool)
assert owner.execute(f"select (select count(*) from t) = count(*) from {code}.flights").fetchone() == (True,)
"""


def measure(bench: Bench) -> Iterator[Result]:
    """Measure loads and exports. Times exclude start-up, and memory is the peak of a whole command."""
    bench.define("files", datasets=[{"code": "flights", "columns": COLUMNS}])
    workspace, rows = Workspace.objects.get(code="files"), bench.sized(ROWS)
    usual = flights_file(bench)
    large = tenfold(usual, bench.folder / "tenfold.csv")

    def timed(work: Callable[[Workspace, Path], None], path: Path, expected: int) -> float:
        bench.data.execute("truncate files.flights")
        taken = seconds(work, workspace, path)
        bench.expect("select count(*) from files.flights", expected)
        return taken

    times = bench.medians({"copy": lambda: timed(_copy, usual, rows), "load": lambda: timed(_load, usual, rows)})
    yield Figure(f"Loading {rows:,} flights", times["load"], base=(r"`\copy`", times["copy"]), most=2.5)
    yield Figure("Loading ten copies", timed(_load, large, 10 * rows), base=("one copy", times["load"]), most=12)

    peak = _command_megabytes("load", "files", "flights", str(large), "--null", "NA")
    bench.expect("select count(*) from files.flights", 10 * rows)
    yield Figure("Memory: loading ten copies", peak, "MB", most=400)
    yield Figure("Memory: an external loading of them", _external_megabytes(workspace), "MB", most=400)
    for kind, count in {"CSV": _csv_rows, "Parquet": _parquet_rows}.items():
        path = bench.folder / f"export.{kind.lower()}"
        peak = _command_megabytes("dump", "files", "flights", str(path))
        expect(f"rows of {path.name}", count(path), 10 * rows)
        path.unlink()
        yield Figure(f"Memory: exporting them as {kind}", peak, "MB", most=400)
    large.unlink()
    bench.data.execute("truncate files.flights")


def _csv_rows(path: Path) -> int:
    with path.open("rb") as lines:
        return sum(1 for _ in lines) - 1


def _parquet_rows(path: Path) -> int:
    return int(pyarrow.parquet.read_metadata(path).num_rows)


def _external_megabytes(workspace: Workspace) -> float:
    """Return the peak memory of an external loading, with the installation's own database as the source."""
    own = settings.DATA_DATABASE
    place = {"host": own["host"], "port": own.get("port", 5432), "database": own["dbname"], "user": own["user"]}
    connection = Connection(name=workspace.code, sslmode="prefer", **place)
    save_connection(User.system(), connection, own.get("password", ""), [workspace])
    try:
        return peak_megabytes(sys.executable, "-c", STAGE, workspace.code)
    finally:
        delete_connection(User.system(), connection)


def _command_megabytes(*arguments: str) -> float:
    return peak_megabytes(*PROGRAM, *arguments)


def peak_megabytes(*command: str) -> float:
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *command], cwd=ROOT))
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def _load(workspace: Workspace, path: Path) -> None:
    load_file(User.system(), Load(workspace, "prod", "flights"), path, path.name, ReadOptions(null="NA"))


def _copy(workspace: Workspace, path: Path) -> None:
    keywords = dict(settings.DATA_DATABASE)
    environment = {"PGPASSWORD": keywords.pop("password", "")}
    psql = shutil.which("psql", path=settings.PROGRAMS) or shutil.which("psql") or "psql"
    command = rf"\copy {workspace.code}.flights from pstdin csv header null 'NA'"
    with path.open("rb") as file:
        subprocess.run([psql, "-Xq", make_conninfo(**keywords), "-c", command], stdin=file, env=environment, check=True)
