"""The first rows of a query that runs outside PostgreSQL."""

from collections.abc import Collection

from tasks.engines.names import dialect_of
from tasks.engines.samples import sample_outside
from tasks.planning.analysis import analyse
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import Sample

ROWS = 20


def preview_outside(site: Site, datasets: Collection[str], engine: str, query: str) -> Sample:
    return sample_outside(site, datasets, engine, query, analyse(query, dialect_of(engine)).tables, ROWS)
