"""An attempt as an engine outside PostgreSQL sees it."""

from collections.abc import Collection, Sequence
from typing import Any

from tasks.engines.names import BUILT_IN, dialect_of
from tasks.engines.outside import Outside
from tasks.engines.services import service_for, spark_stand_in
from tasks.execution.activity.attempt import Attempt
from tasks.planning.analysis import analyse
from workspaces.sources.file_datasets import Listing
from workspaces.warehouse.connections import Connection


class EngineHost:
    """Implements tasks.engines.inputs.Session."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt, self.site = attempt, attempt.context.site

    @property
    def datasets(self) -> Collection[str]:
        return self.attempt.context.datasets

    def call(self, function: str, parameters: Sequence[str]) -> Any:
        self.attempt.transaction.flush()
        return self.attempt.transaction.call(function, parameters, [])

    def connect(self) -> Connection:
        return self.attempt.transaction.flush()

    def listing(self, schema: str, code: str) -> Listing | None:
        return self.attempt.context.files.of(schema, code, self.attempt.is_stopped)

    def stop_if_asked(self) -> None:
        self.attempt.stop_if_asked()

    def note_copy(self, code: str, seconds: float) -> None:
        self.attempt.watch.log(f"Made the columnar copy of {code} in {seconds:.2f} s.\n")
        self.attempt.record["copying_seconds"] = self.attempt.record.get("copying_seconds", 0) + seconds


def outside_engine(attempt: Attempt, engine: str) -> Outside:
    dialect, context = dialect_of(engine), attempt.context
    if context.test and engine not in BUILT_IN:
        attempt.warn(f"A test reaches no connection, so the queries for {engine} ran on DuckDB.")
        service = spark_stand_in(True, {schema: context.private_schema(schema) for schema in context.redirected})
    else:
        service = service_for(engine, stays_warm=True)
    return Outside(
        service,
        EngineHost(attempt),
        attempt.transaction,
        lambda text: analyse(text, dialect).tables,
        attempt.observe_rows,
    )
