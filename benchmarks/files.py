"""Loading and exporting beside psql's \\copy, on the flights file or on generated rows of its shape.

`measure` needs a running installation and Django set up for it. It leaves a workspace behind.
"""

import random
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from psycopg.conninfo import make_conninfo

from config.entry import PROGRAM, ROOT
from workspaces.changes import changing
from workspaces.datasets import save_dataset
from workspaces.files.connections import delete_connection, save_connection
from workspaces.files.loading import Load, load_file
from workspaces.files.options import ReadOptions
from workspaces.lifecycle import create_workspace
from workspaces.models import Connection, User, Workspace
from workspaces.spec import DatasetSpec
from workspaces.warehouse.connections import connect_as_owner

ROWS = 336_776
COLUMNS = (
    dict.fromkeys(("year", "month", "day", "dep_time", "sched_dep_time", "dep_delay"), "integer")
    | dict.fromkeys(("arr_time", "sched_arr_time", "arr_delay"), "integer")
    | {"carrier": "text", "flight": "integer", "tailnum": "text", "origin": "text", "dest": "text"}
    | dict.fromkeys(("air_time", "distance", "hour", "minute"), "integer")
    | {"time_hour": "timestamptz"}
)
# A child starts with its parent's peak, so a small process in between starts the command.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
STAGE = """
import sys
from config.entry import set_up
set_up("config.settings.lean")
from workspaces.files.staging import stage_external
from workspaces.models import Workspace
from workspaces.warehouse.connections import connect_as_owner
code = sys.argv[1]
stage_external(connect_as_owner(), "t", Workspace.objects.get(code=code), code, f"table {code}.flights", "UTC", bool)
"""


def measure(flights: Path | None = None, repeats: int = 5) -> dict[str, float]:
    """Seconds leave out start-up. Megabytes are a whole command's peak."""
    workspace = create_workspace(User.system(), f"files_{secrets.token_hex(4)}")
    spec = DatasetSpec(code="flights", columns=COLUMNS)
    with changing(workspace) as change:
        save_dataset(change, User.system(), workspace, "prod", spec)
    with tempfile.TemporaryDirectory() as folder:
        usual = flights or generate(Path(folder, "flights.csv"))
        large = tenfold(usual, Path(folder, "tenfold.csv"))
        pairs = [(_timed(workspace, _copy, usual), _timed(workspace, _load, usual)) for _ in range(repeats)]
        copy, load = map(statistics.median, zip(*pairs, strict=True))
        return {
            "copy_seconds": copy,
            "load_seconds": load,
            "tenfold_load_seconds": _timed(workspace, _load, large),
            "tenfold_load_megabytes": _command_megabytes("load", workspace.code, "flights", str(large), "--null", "NA"),
            "tenfold_external_megabytes": _external_megabytes(workspace),
            "tenfold_csv_export_megabytes": _command_megabytes("dump", workspace.code, "flights", f"{folder}/out.csv"),
            "tenfold_parquet_export_megabytes": _command_megabytes(
                "dump", workspace.code, "flights", f"{folder}/out.parquet"
            ),
        }


def generate(path: Path) -> Path:
    pick = random.Random(2013).randrange
    with path.open("w") as file:
        print(*COLUMNS, sep=",", file=file)
        for number in range(ROWS):
            month, day, hour, minute = number * 12 // ROWS + 1, number * 336 // ROWS % 28 + 1, pick(5, 24), pick(60)
            flown = [pick(2400), pick(-20, 200), pick(2400), pick(-40, 200), pick(20, 600)] if pick(40) else ["NA"] * 5
            times = [flown[0], hour * 100 + minute, flown[1], flown[2], pick(2400), flown[3]]
            plane = [f"C{pick(9)}", pick(4000), f"N{pick(10_000, 14_000)}", f"JF{pick(3)}", f"D{pick(10, 99)}"]
            at = f"2013-{month:02}-{day:02}T{hour:02}:00:00Z"
            print(2013, month, day, *times, *plane, flown[4], pick(80, 5000), hour, minute, at, sep=",", file=file)
    return path


def tenfold(source: Path, path: Path) -> Path:
    header, _, rows = source.read_bytes().partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header, b"\n", *[rows] * 10])
    return path


def _external_megabytes(workspace: Workspace) -> float:
    """The installation's own database stands in for the external one, while this lasts."""
    own = settings.DATA_DATABASE
    place = {"host": own["host"], "port": own.get("port", 5432), "database": own["dbname"], "user": own["user"]}
    connection = Connection(name=workspace.code, sslmode="prefer", **place)
    save_connection(User.system(), connection, own.get("password", ""), [workspace])
    try:
        return _peak_megabytes(sys.executable, "-c", STAGE, workspace.code)
    finally:
        delete_connection(User.system(), connection)


def _command_megabytes(*arguments: str) -> float:
    return _peak_megabytes(*PROGRAM, *arguments)


def _peak_megabytes(*command: str) -> float:
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *command], cwd=ROOT))
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def _timed(workspace: Workspace, work: Callable[[Workspace, Path], None], path: Path) -> float:
    with connect_as_owner() as owner:
        owner.execute(f"truncate {workspace.code}.flights")
    start = time.perf_counter()
    work(workspace, path)
    return time.perf_counter() - start


def _load(workspace: Workspace, path: Path) -> None:
    load_file(User.system(), Load(workspace, "prod", "flights"), path, path.name, ReadOptions(null="NA"))


def _copy(workspace: Workspace, path: Path) -> None:
    keywords = dict(settings.DATA_DATABASE)
    environment = {"PGPASSWORD": keywords.pop("password", "")}
    psql = shutil.which("psql", path=settings.PROGRAMS) or shutil.which("psql") or "psql"
    command = rf"\copy {workspace.code}.flights from pstdin csv header null 'NA'"
    with path.open("rb") as file:
        subprocess.run([psql, "-Xq", make_conninfo(**keywords), "-c", command], stdin=file, env=environment, check=True)
