"""Running a query on Spark: a session of its own, a view for each dataset, and the answer in PostgreSQL's types."""

import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import IO, BinaryIO

import pyarrow as pa
from pyarrow import parquet

from tasks.engines.file_layouts import opened_files
from tasks.engines.inputs import Name, Session
from tasks.engines.outside import QueryFailed, Rows
from tasks.engines.spark.errors import failure
from tasks.engines.spark.files import files_table
from tasks.engines.spark.naming import with_views
from tasks.engines.spark.plans import estimated_plan, measured_plan
from tasks.engines.spark.tables import Relation, selecting, sent_table
from variables.sql.spark import spark_name
from workspaces.exports.space import check_file_size
from workspaces.models import Environment, Workspace
from workspaces.sources.connections import usable_connector
from workspaces.sources.connectors.spark import SparkConnector
from workspaces.spark.client import SparkError, SparkSession
from workspaces.warehouse.names import SCHEMA_ENDINGS, Site
from workspaces.warehouse.query_plans import QueryPlan

COPY_BYTES = 8 * 2**20
SETTINGS = {
    # An overflow or a bad cast is an error, and never a NULL or a rounded number.
    "spark.sql.ansi.enabled": "true",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.legacy.decimal.retainFractionDigitsOnTruncate": "true",
    # The text is read as fill_for_spark expects, whatever the cluster's defaults are.
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.runSQLOnFiles": "false",
    # No file is skipped, and no old date is shifted.
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.files.maxRecordsPerFile": "0",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
}
AS_TEXT = "cast({} as string)"
AS_JSON = (
    "to_json({}, map('ignoreNullFields', 'false', 'timestampFormat', \"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXXXX\", "
    "'timestampNTZFormat', \"yyyy-MM-dd'T'HH:mm:ss.SSSSSS\"))"
)
AS_DAYS_AND_TIME = " || ".join(
    f"extract({unit} from cast({{0}} as interval day to second)) || ' {unit}s '"
    for unit in ("day", "hour", "minute", "second")
)
CROSSINGS = {
    **dict.fromkeys(["byte", "short", "integer"], ("integer", "cast({} as int)")),
    **dict.fromkeys(["array", "struct", "map", "variant"], ("jsonb", AS_JSON)),
    "long": ("bigint", "{}"),
    "boolean": ("boolean", "{}"),
    "decimal": ("numeric", "{}"),
    "float": ("real", "{}"),
    "double": ("double", "{}"),
    "date": ("date", "{}"),
    "timestamp": ("timestamptz", "{}"),
    "timestamp_ntz": ("timestamp", "{}"),
    "time": ("time", AS_TEXT),
    "binary": ("bytea", r"'\\x' || hex({})"),
    "year_month_interval": ("interval", "cast(cast({} as interval month) as int) || ' months'"),
    "day_time_interval": ("interval", AS_DAYS_AND_TIME),
}
"""For each of Spark's types, PostgreSQL's type and the expression that is sent. Any other type becomes text."""


@dataclass(frozen=True)
class Spark:
    connection: str

    @contextmanager
    def query(self, session: Session, text: str, tables: Collection[Name], limit: int | None) -> Iterator[Rows]:
        with self.prepared(session, text, tables) as (spark, relation):
            fields = spark.fields(relation)
            names, numbered = [field.name for field in fields], [f"c{index}" for index in range(len(fields))]
            crossings = [CROSSINGS.get(field.data_type.WhichOneof("kind"), ("text", AS_TEXT)) for field in fields]
            if limit is not None:
                relation = {"limit": {"input": relation, "limit": limit}}
            sent = [f"{how.format(name)} as {name}" for name, (_, how) in zip(numbered, crossings, strict=True)]
            relation = selecting({"to_df": {"input": relation, "column_names": numbered}}, sent)
            batches = (_checked(batch, names) for batch in spark.batches(relation))
            yield Rows(names, [kind for kind, _ in crossings], batches)

    def plan(self, session: Session, text: str, tables: Collection[Name], is_run: bool) -> QueryPlan:
        with self.prepared(session, text, tables) as (spark, relation):
            if not is_run:
                # An explanation would only quote an error in the query.
                spark.fields(relation)
                return estimated_plan(spark.explain(relation))
            started = time.monotonic()
            return measured_plan(spark.measure(relation), time.monotonic() - started)

    def write_parquet(self, session: Session, text: str, tables: Collection[Name], file: IO[bytes]) -> int:
        """The cluster writes the file into the exchange, so the rows pass neither its driver nor PostgreSQL."""

        def copy(written: BinaryIO) -> int:
            while block := written.read(COPY_BYTES):
                session.stop_if_asked()
                file.write(block)
            return int(parquet.read_metadata(written).num_rows)

        with closing(self.connector(session).open_exchange()) as exchange, exchange.outbox() as folder:
            with self.prepared(session, text, tables) as (spark, relation):
                # Only a single file can appear whole. Without a shuffle, the rows keep their order.
                whole = {"repartition": {"input": relation, "num_partitions": 1, "shuffle": False}}
                how = {"source": "parquet", "mode": "SAVE_MODE_ERROR_IF_EXISTS"}
                spark.command(write_operation={"input": whole, "path": f"{exchange.url}/{folder}", **how})
            store = exchange.store
            if len(files := store.matching(f"{folder}/*.parquet")) != 1:
                cause = f"The cluster wrote its file to {exchange.url}, but it did not appear in the store {store.name}"
                raise QueryFailed(cause, advice="Ask a system administrator to give both the same folder.")
            check_file_size(files[0].size)
            return store.read_with(files[0].path, copy)

    def connector(self, session: Session) -> SparkConnector:
        return usable_connector(_workspace_of(session.site), self.connection, SparkConnector)

    @contextmanager
    def prepared(
        self, session: Session, text: str, tables: Collection[Name]
    ) -> Iterator[tuple[SparkSession, Relation]]:
        """Yield a session that has the query's views, and the query. An error of Spark's becomes QueryFailed."""
        site, connector = session.site, self.connector(session)
        query = with_views(session, text, tables)
        try:
            with (
                closing(connector.open_exchange()) as exchange,
                ExitStack() as until_end,
                SparkSession(connector.cluster, site.schema, session.stop_if_asked) as spark,
            ):
                spark.configure(SETTINGS | {"spark.sql.session.timeZone": site.timezone})
                relations: dict[tuple[str, str], Relation] = {}
                for name, found in query.views.items():
                    if (table := (found.schema, found.code)) not in relations:
                        exchange.outer.is_stopped = found.is_stopped
                        relations[table] = (
                            files_table(until_end.enter_context(opened_files(found)), connector, exchange)
                            if found.listing
                            else sent_table(found, exchange, until_end)
                        )
                    spark.command(create_dataframe_view={"name": spark_name(name), "input": relations[table]})
                yield spark, {"sql": {"query": query.text}}
        except SparkError as error:
            raise failure(str(error), query, session.datasets) from None
        except OSError as error:
            cause = f"The worker could not write the files for Spark: {error.strerror or error}"
            raise QueryFailed(cause, advice="Nothing was changed. Try again, or tell a system administrator.") from None


def _workspace_of(site: Site) -> Workspace:
    found = Workspace.objects.filter(code__in={site.schema.removesuffix(ending) for ending in SCHEMA_ENDINGS})
    return next(each for each in found if site.schema in map(each.schema, Environment))


def _checked(batch: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
    for values, name in zip(batch.columns, names, strict=True):
        try:
            values.validate(full=True)
        except pa.ArrowInvalid as error:
            raise QueryFailed(f"PostgreSQL cannot store a value of the column {name}: {error}") from None
    return batch
