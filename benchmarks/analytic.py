"""Analytic queries on DuckDB over the tables of tpchgen-cli, beside dbt-duckdb and DuckDB alone."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import files
from pathlib import Path
from typing import Any

import duckdb
import psutil
from django.conf import settings

from benchmarks.bench import Bench, expect, output, seconds
from benchmarks.peers.dbt_duckdb import DbtDuckDB
from benchmarks.peers.peer import PROGRAMS
from benchmarks.report import Figure, Result
from benchmarks.shapes import refilling
from benchmarks.usage import sampling
from tasks.engines.duckdb.process import UNCOUNTED_MB

QUERIES = dict(re.findall(r"(?s)-- (\w+)\n(.*?);", Path(__file__).with_suffix(".sql").read_text()))
KEYS = {
    "region": ["r_regionkey"],
    "nation": ["n_nationkey"],
    "supplier": ["s_suppkey"],
    "customer": ["c_custkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey", "ps_suppkey"],
    "orders": ["o_orderkey"],
    "lineitem": ["l_orderkey", "l_linenumber"],
}
TYPES = {"VARCHAR": "text", "HUGEINT": "numeric"}


class Tables:
    """The generated Parquet files of one scale factor, and DuckDB alone on them."""

    def __init__(self, bench: Bench, scale: int) -> None:
        self.bench, self.folder = bench, bench.folder / f"tpch-{scale}"
        generator = next(file.locate() for file in files("tpchgen-cli") or () if file.name == "tpchgen-cli")
        options = ["parquet", "--scale-factor", str(scale / 10 if bench.quick else scale), "--output-dir", self.folder]
        output(subprocess.run([generator, *options], capture_output=True, text=True))
        self.sources = {table: f"select * from '{self.folder / table}.parquet'" for table in KEYS}
        self.database = duckdb.connect()
        for table, source in self.sources.items():
            self.database.execute(f"create view {table} as {source}")
        self.views = self.folder / "views.duckdb"
        self.alone(self.views, self.sources, "view")

    def __enter__(self) -> "Tables":
        return self

    def __exit__(self, *error: object) -> None:
        self.database.close()
        shutil.rmtree(self.folder)

    def columns(self, query: str) -> dict[str, str]:
        described = self.database.execute(f"describe {query}").fetchall()
        return {name: TYPES.get(kind, kind.lower().replace("decimal", "numeric")) for name, kind, *_ in described}

    def alone(self, file: Path, queries: Mapping[str, str] = QUERIES, kind: str = "table") -> float:
        script = self.folder / "script.sql"
        script.write_text(";".join(f"create or replace {kind} {name} as {query}" for name, query in queries.items()))
        command = [sys.executable, PROGRAMS / "plain_duckdb.py", file, script]
        return seconds(lambda: output(subprocess.run(command, capture_output=True, text=True)))

    def define(self, workspace: str, in_place: bool) -> None:
        """Create a workspace whose DTP refills a dataset with each query."""
        if in_place:
            self.bench.define(workspace)
            self.bench.cli("connect", workspace, self.folder.as_uri(), "--workspace", workspace)

        def source(table: str) -> dict[str, Any]:
            own = {"files": {"connection": workspace, "path": f"{table}.parquet"}} if in_place else {"key": KEYS[table]}
            return {"code": table, "columns": self.columns(f"from {table}"), **own}

        results = [{"code": code, "columns": self.columns(query)} for code, query in QUERIES.items()]
        activities = [refilling(code, query, engine="duckdb") for code, query in QUERIES.items()]
        datasets = [*map(source, KEYS), *results]
        self.bench.define(workspace, datasets=datasets, dtps=[{"code": "main", "activities": activities}])

    def check(self, workspace: str, file: Path) -> None:
        """Compare each result with that of DuckDB alone."""
        with duckdb.connect(file, read_only=True) as reference:
            for code in QUERIES:
                query = "select * from {}"
                found = self.bench.data.execute(query.format(f"{workspace}.{code}")).fetchall()
                expected = reference.execute(query.format(code)).fetchall()
                expect(f"equal rows in {code}", bool(found) and sorted(found) == sorted(expected), True)


def measure(bench: Bench) -> Iterator[Result]:
    with Tables(bench, 1) as tables, DbtDuckDB(bench, "analytic") as dbt:
        yield from on_datasets(bench, tables, dbt)
        yield from on_files(bench, tables, dbt)


def timed_run(bench: Bench, workspace: str, is_forced: bool = True) -> float:
    reports: list[str] = []
    taken = seconds(lambda: reports.append(bench.cli("run", workspace, "main", "--json", *["--force"] * is_forced)))
    reused = sum(bool(activity["reused"]) for activity in json.loads(reports[0])["activities"])
    expect("reused activities", reused, 0 if is_forced else len(QUERIES))
    return taken


def on_datasets(bench: Bench, tables: Tables, dbt: DbtDuckDB) -> Iterator[Figure]:
    tables.define("analytic", in_place=False)
    dbt.project("loading", tables.sources)
    dbt.project("queries", QUERIES)
    loading = sum(seconds(bench.cli, "load", "analytic", table, tables.folder / f"{table}.parquet") for table in KEYS)
    first = timed_run(bench, "analytic")
    theirs = seconds(dbt.build, "loading") + seconds(dbt.build, "queries")
    work = f"Loading the files ({loading:.1f} s) and the first run ({first:.1f} s)"
    yield Figure(work, loading + first, base=(dbt.title(), theirs), most=3)
    tables.alone(file := tables.folder / "tables.duckdb", tables.sources)
    yield from compare(bench, tables, "analytic", "datasets", file, lambda: seconds(dbt.build, "queries"))


def on_files(bench: Bench, tables: Tables, dbt: DbtDuckDB) -> Iterator[Figure]:
    tables.define("analytic_files", in_place=True)
    dbt.project("views", tables.sources, "view", file="views")
    dbt.project("in_place", QUERIES, file="views")
    dbt.build("views")
    dbt.build("in_place")
    timed_run(bench, "analytic_files")
    yield from compare(bench, tables, "analytic_files", "files", tables.views, lambda: seconds(dbt.build, "in_place"))


def compare(bench: Bench, tables: Tables, workspace: str, inputs: str, file: Path, dbt: Any) -> Iterator[Figure]:
    times = bench.medians(
        {
            "forced": lambda: timed_run(bench, workspace),
            "unchanged": lambda: timed_run(bench, workspace, is_forced=False),
            "dbt": dbt,
            "alone": lambda: tables.alone(file),
        }
    )
    tables.check(workspace, file)
    work, peer = f"{len(QUERIES)} queries on {inputs}, whole command", (DbtDuckDB.title(), times["dbt"])
    yield Figure(f"{work} with `--force`", times["forced"], base=peer, least=2)
    yield Figure(f"{work} with `--force`", times["forced"], base=("DuckDB alone", times["alone"]))
    yield Figure(f"{work} with nothing changed", times["unchanged"], base=peer, least=10)


def growth(bench: Bench) -> Iterator[Figure]:
    """Run the queries on ten times the files."""
    ours, alone = {}, {}
    for scale in (1, 10):
        with Tables(bench, scale) as tables:
            tables.define(workspace := f"scale_{scale}", in_place=True)
            with sampling(lambda: largest_duckdb_megabytes(bench)) as memory:
                timed_run(bench, workspace)
                ours[scale] = timed_run(bench, workspace)
            alone[scale] = tables.alone(tables.views)
            tables.check(workspace, tables.views)
    yield Figure("The queries on files at scale factor 10", ours[10], base=("DuckDB alone", alone[10]))
    base = ("DuckDB alone", alone[10] / alone[1])
    yield Figure("Their time, against scale factor 1", ours[10] / ours[1], "times", base, most=1)
    limit = ("its limit", settings.DUCKDB_MEMORY_MB + UNCOUNTED_MB)
    yield Figure("The memory of the largest DuckDB process, at most", max(memory), "MB", limit, most=1)


def largest_duckdb_megabytes(bench: Bench) -> float:
    sizes = [0.0]
    for process in psutil.Process(bench.installation.pid("worker")).children(recursive=True):
        with suppress(psutil.Error):
            if "duckdb_server" in " ".join(process.cmdline()):
                sizes.append(process.memory_info().rss / 2**20)
    return max(sizes)
