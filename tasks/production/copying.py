"""Copying production's rows to development."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import psycopg

from tasks.production.publishing import require_dev_prod
from workspaces import audit
from workspaces.datasets import reshaping
from workspaces.datasets.changes import both_layers, distribute_rows
from workspaces.datasets.file_records import replace_record
from workspaces.datasets.losses import cause_of
from workspaces.datasets.published_names import pending_columns, ties_of
from workspaces.datasets.recording import Origin, recording
from workspaces.datasets.retyping import converted, kept_rows
from workspaces.errors import Refusal
from workspaces.locking.resources import Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import Dataset, Environment, User, Workspace
from workspaces.permissions import Action, require
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.closed_rows import explaining_closed_rows
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.locks import OnWait
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, literal, quoted
from workspaces.warehouse.versions import Kind


class Source(NamedTuple):
    """Production's counterpart of a dataset. Development may have renamed it, or its columns."""

    dataset: Dataset
    renames: Mapping[str, str]


def sources_of(workspace: Workspace) -> dict[str, Source]:
    """Return the counterpart of each table in development that has one, by development's code."""
    ties = {each.dataset_id: each for each in ties_of(workspace)}
    published = workspace.datasets.filter(environment=Environment.PROD)
    free = {each.code: each for each in published.exclude(pk__in=[tie.published_id for tie in ties.values()])}
    sources = {}
    for dataset in workspace.datasets.filter(environment=Environment.DEV, files__isnull=True, view="").order_by("code"):
        if tie := ties.get(dataset.pk):
            sources[dataset.code] = Source(tie.published, pending_columns(tie))
        elif dataset.code in free:
            sources[dataset.code] = Source(free[dataset.code], {})
    return {code: source for code, source in sources.items() if not source.dataset.view}


def copyable(workspace: Workspace) -> list[str]:
    """List the datasets that exist in both environments."""
    return list(sources_of(workspace))


def copy_to_development(
    actor: User, workspace: Workspace, codes: Collection[str], on_wait: OnWait = None
) -> dict[str, int]:
    """Replace development's rows, in both layers, all or nothing. Return each dataset's number of rows."""
    require(actor, Action.EDIT, workspace)
    require_dev_prod(workspace)
    prod, dev = Site.of(workspace, Environment.PROD), Site.of(workspace, Environment.DEV)
    published = {source.dataset.code for code, source in sources_of(workspace).items() if code in codes}
    reads = [each for code in published for each in both_layers(prod, code)]
    writes = [each for code in codes for each in both_layers(dev, code)]
    with taking_turn(workspace, "a copy of production's rows", Resources.of(reads, writes), on_wait):
        sources = {code: each for code, each in sources_of(workspace).items() if each.dataset.code in published}
        if missing := set(codes) - sources.keys():
            raise Refusal(f"The dataset {min(missing)} is not in both environments. Publish a DTP that uses it first.")
        datasets = list(workspace.datasets.filter(environment=Environment.DEV, code__in=codes).order_by("code"))
        counts = {}
        with explaining_closed_rows(), connect_as_owner(workspace.timezone) as owner, owner.transaction():
            for dataset in datasets:
                code, typology = dataset.code, next(iter(dataset.typologies), "")
                twin, renames = sources[code]
                with recording(owner, Origin(Kind.COPY, str(actor))) as recorded:
                    for origin, schema in ((prod.reporting_schema, dev.reporting_schema), (prod.schema, dev.schema)):
                        [source] = read_tables(owner, origin, [twin.code]).values()
                        [target] = read_tables(owner, schema, [code]).values()
                        recorded.will_write(target, replaces=True)
                        counts[code] = copy_rows(owner, source, target, renames, typology)
                replace_record(owner, dataset, recorded.id, twin)
        with connect_as_owner() as owner:
            distribute_rows(owner, writes)
        audit.record(actor, "dataset.copy_to_development", ", ".join(counts), workspace)
    return counts


def copy_rows(owner: Connection, source: Table, target: Table, renames: Mapping[str, str], first_typology: str) -> int:
    """Replace the target's rows, matching columns by name. Columns that only development has stay NULL."""
    kinds, origins = dict(source.columns), reshaping.sources_of(source, target, renames)
    wanted = ((name, origins[name], kind) for name, kind in target.columns if name in origins)
    values = {name: converted(quoted(origin), kinds[origin], kind) for name, origin, kind in wanted}
    if target.typologies:
        values.setdefault(TYPOLOGY_COLUMN, literal(first_typology))
    columns = f"({column_list(values)})" if values else ""
    rows = f"select {', '.join(values.values())} from {source.sql} where {kept_rows(source, target)}"
    try:
        owner.execute(f"delete from {target.sql}")
        count = owner.execute(f"insert into {target.sql} {columns} {rows}").rowcount
    except (psycopg.DataError, psycopg.IntegrityError, psycopg.NotSupportedError) as error:
        raise Refusal(
            f"Production's rows do not fit {target.name} as it is in development, so nothing was copied: "
            f"{cause_of(error)}"
        ) from None
    owner.execute(f"analyze {target.sql}")
    return count
