import json
from collections.abc import Mapping
from importlib.metadata import version

from benchmarks.peers.dbt import Dbt
from benchmarks.peers.peer import AT_ONCE


class DbtDuckDB(Dbt):
    """dbt on a DuckDB file, with the DuckDB that Tierflow has."""

    name = "dbt-duckdb"
    requirements = ("dbt-duckdb==1.11.1", Dbt.requirements[0], f"duckdb=={version('duckdb')}")

    def project(self, name: str, models: Mapping[str, str], materialized: str = "table", file: str = "data") -> None:
        self.environment["DBT_SEND_ANONYMOUS_USAGE_STATS"] = "false"
        target = {"type": "duckdb", "path": str(self.folder / f"{file}.duckdb"), "threads": AT_ONCE}
        self.write(f"{name}/profiles.yml", json.dumps({name: {"target": "only", "outputs": {"only": target}}}))
        project = {"name": name, "profile": name, "models": {"+materialized": materialized}}
        self.write(f"{name}/dbt_project.yml", json.dumps(project))
        for table, query in models.items():
            self.write(f"{name}/models/{table}.sql", query)
