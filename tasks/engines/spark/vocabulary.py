"""The names that a cluster knows, for the editor's completion."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tasks.engines.outside import Vocabulary
from variables.sql.spark import spark_name
from workspaces.errors import Refusal
from workspaces.spark.client import Cluster, SparkError, SparkSession
from workspaces.utilities.supervision import Deadline, checkpoint_for_threads, expect_slow_work, supervised

MAX_SCHEMAS, MAX_TABLES = 100, 5000
SECONDS = 30


def vocabulary_of(cluster: Cluster, user: str) -> Vocabulary:
    with _session(cluster, user) as spark:
        tables: list[str] = []
        for schema in _names(spark, "show schemas")[:MAX_SCHEMAS]:
            # The cluster's account may lack the right to list some schemas.
            with suppress(SparkError):
                names = _names(spark, f"show tables in {spark_name(schema.strip('`'))}", "tableName")
                tables += [f"{schema}.{name}" for name in names]
        return Vocabulary(
            _names(spark, "select * from sql_keywords()"), _names(spark, "show functions"), tables[:MAX_TABLES]
        )


def columns_of(cluster: Cluster, user: str, table: str) -> list[str]:
    with _session(cluster, user) as spark:
        spark.configure({"spark.sql.runSQLOnFiles": "false"})
        identifier = ".".join(map(spark_name, table.split(".")))
        return [field.name for field in spark.fields({"read": {"named_table": {"unparsed_identifier": identifier}}})]


@contextmanager
def _session(cluster: Cluster, user: str) -> Iterator[SparkSession]:
    expect_slow_work()
    late = Refusal(f"The cluster {cluster.name} did not list its names within {SECONDS} seconds. Try again later.")
    with supervised(Deadline(SECONDS, late)), SparkSession(cluster, user, checkpoint_for_threads()) as spark:
        yield spark


def _names(spark: SparkSession, statement: str, column: str | int = 0) -> list[str]:
    spark.stop_if_asked()
    return [name for batch in spark.batches({"sql": {"query": statement}}) for name in batch[column].to_pylist()]
