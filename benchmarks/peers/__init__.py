"""The tools that Tierflow is compared with. Each module sets one up, and `programs/` holds what they run."""

from benchmarks.peers.airflow import Airflow
from benchmarks.peers.dagster import Dagster
from benchmarks.peers.dbt import Dbt
from benchmarks.peers.peer import Peer
from benchmarks.peers.prefect import Prefect
from benchmarks.peers.sqlmesh import SqlMesh

PEERS: dict[str, type[Peer]] = {kind.name.lower(): kind for kind in (Prefect, Dagster, SqlMesh, Dbt, Airflow)}
