"""When each part of a dataset last changed and was last published."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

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


def parts_of_datasets(owner: Connection, site: Site, datasets: Collection[Dataset]) -> list[Part]:
    """Return all parts of the datasets, including those that have never been written."""
    codes = [dataset.code for dataset in datasets]
    versions = latest_versions(owner, [(site.schema, code) for code in codes])
    changed = {
        (each.dataset, each.typology): each.at for each in versions if each.kind not in (Kind.FIRST, Kind.CREATE)
    }
    published = {row[:2]: row[2:] for row in owner.execute(PUBLICATIONS, [site.reporting_schema, codes])}
    return [
        Part(dataset, each, changed.get((dataset.code, each)), *published.get((dataset.code, each), (None, None)))
        for dataset in datasets
        for each in dataset.typologies or [""]
    ]


def published_codes(owner: Connection, site: Site) -> list[str]:
    query = "select distinct dataset from tierflow.versions where schema = %s and kind = 'activity'"
    return [code for (code,) in owner.execute(query, [site.reporting_schema])]
