"""Writing a dataset or a query's result to a file."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
from pyarrow import csv as arrow_csv

from workspaces import audit
from workspaces.datasets.browsing import Selection, selected_query
from workspaces.errors import Refusal
from workspaces.exports.read_tables import tables_read_by
from workspaces.exports.results import QueryDescription, copy_out, describe_query, with_unique_names
from workspaces.exports.tally import Tally
from workspaces.exports.writers import FORMATS
from workspaces.files.readers.delimited import text_columns
from workspaces.models import Dataset, User, Workspace
from workspaces.permissions import Action, require
from workspaces.utilities.supervision import checkpoint
from workspaces.warehouse.catalog import layers
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, literal
from workspaces.warehouse.queries import reading
from workspaces.warehouse.wrapping import without_large_rows

EXPORT_SECONDS = 1800
ALL_ROWS = Selection()


def dataset_query(
    dataset: Dataset,
    typology: str = "",
    reporting: bool = False,
    selection: Selection = ALL_ROWS,
    reader: Site | None = None,
) -> str:
    """Return the query for all rows that the grid shows for this selection, across all its pages.

    `reader` is where the query will run, if that is a workspace with which the dataset is shared.
    """
    if typology and typology not in dataset.typologies:
        raise Refusal(f"The dataset {dataset} has no typology {typology}.")
    site = Site.of(dataset.workspace, dataset.environment)
    table = layers(site.schema, site.reporting_schema, dataset)[reporting]
    return selected_query(
        reader or site, table, selection, f"{TYPOLOGY_COLUMN} = {literal(typology)}" if typology else "true"
    )


def export_rows(
    actor: User,
    workspace: Workspace,
    environment: str,
    query: str,
    format: str,
    file: IO[bytes],
    tally: Tally | None = None,
) -> int:
    """Write the query's rows to the file, using the workspace's read-only login. Return the number of rows.

    A server passes a `tally` to follow the export. Its memory is shared, so a very large row is then refused.
    """
    require(actor, Action.VIEW, workspace)
    if format not in FORMATS:
        raise Refusal(f"Rows cannot be exported as {format!r}. The formats are {', '.join(FORMATS)}.")
    so_far = tally or Tally()

    def counted(connection: Connection, described: QueryDescription) -> Iterator[list[pa.Array]]:
        for columns in _batches(connection, described):
            so_far.rows += len(columns[0])
            so_far.cells += len(columns[0]) * len(columns)
            so_far.size += sum(column.nbytes for column in columns)
            checkpoint()
            yield columns
        so_far.tables, so_far.is_complete = tables_read_by(connection), True

    with reading(Site.of(workspace, environment), query, EXPORT_SECONDS, patient=True) as connection:
        described = with_unique_names(describe_query(connection, query))
        if tally:
            described = described._replace(query=f"({without_large_rows(described)})")
        FORMATS[format](file, described, counted(connection, described))
    audit.record(actor, "rows.export", f"{so_far.rows:,} rows as {format}", workspace, query[:2000])
    return so_far.rows


def _batches(connection: Connection, described: QueryDescription) -> Iterator[list[pa.Array]]:
    names = list(map(str, range(len(described.names))))
    for block in copy_out(connection, described.query, "format csv, force_quote *"):
        table = arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            text_columns(names, [""]),
        )
        yield [column.combine_chunks() for column in table.columns]
