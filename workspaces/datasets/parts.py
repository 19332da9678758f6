"""When each part of a dataset last changed and was last published."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import product

from workspaces.models import Dataset
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site
from workspaces.warehouse.versions import Kind, latest_versions

PUBLICATIONS = """
    select distinct on (dataset, typology) dataset, typology, at, run from tierflow.versions
    where schema = %s and dataset = any(%s) and kind = 'activity' order by dataset desc, typology desc, id desc
"""


@dataclass(frozen=True)
class Part:
    dataset: Dataset
    typology: str
    changed_at: datetime | None
    published_at: datetime | None
    published_by_run: int | None
    has_withdrawn_rows: bool


def parts_of_datasets(owner: Connection, site: Site, datasets: Collection[Dataset]) -> list[Part]:
    """Return all parts of the datasets, including those that have never been written."""
    codes = [dataset.code for dataset in datasets]
    versions = latest_versions(
        owner, [(schema, code) for schema in (site.schema, site.reporting_schema) for code in codes]
    )
    changed = {
        (each.dataset, each.typology): each.at
        for each in versions
        if each.schema == site.schema and each.kind not in (Kind.FIRST, Kind.CREATE)
    }
    withdrawn = {
        (each.dataset, each.typology)
        for each in versions
        if each.schema == site.reporting_schema and each.kind == Kind.WITHDRAWAL
    }
    published = {row[:2]: row[2:] for row in owner.execute(PUBLICATIONS, [site.reporting_schema, codes])}
    return [
        Part(dataset, part[1], changed.get(part), at, run, part in withdrawn)
        for dataset in datasets
        for part in product([dataset.code], dataset.typologies or [""])
        for at, run in [published.get(part, (None, None))]
    ]


def published_codes(owner: Connection, site: Site) -> list[str]:
    query = "select distinct dataset from tierflow.versions where schema = %s and kind = 'activity'"
    return [code for (code,) in owner.execute(query, [site.reporting_schema])]
