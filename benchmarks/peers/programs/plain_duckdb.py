"""The floor for analytic queries: DuckDB alone. The arguments are a database file and a script."""

import sys
from pathlib import Path

import duckdb

with duckdb.connect(sys.argv[1]) as database:
    database.execute(Path(sys.argv[2]).read_text())
