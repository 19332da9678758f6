"""Copying production's rows to development."""

from collections.abc import Collection

import psycopg

from tasks.production.publishing import require_dev_prod
from workspaces import audit
from workspaces.datasets.changes import both_layers, distribute_rows
from workspaces.datasets.file_records import replace_record
from workspaces.datasets.losses import cause_of
from workspaces.datasets.recording import Origin, recording
from workspaces.datasets.retyping import converted, kept_rows
from workspaces.errors import Refusal
from workspaces.locking.resources import Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import Environment, User, Workspace
from workspaces.permissions import Action, require
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.closed_rows import explaining_closed_rows
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.locks import OnWait
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, literal, quoted
from workspaces.warehouse.versions import Kind


def copyable(workspace: Workspace) -> list[str]:
    """List the datasets that exist in both environments."""
    published = workspace.datasets.filter(environment=Environment.PROD, view="").values("code")
    edited = workspace.datasets.filter(environment=Environment.DEV, code__in=published, files__isnull=True, view="")
    return list(edited.order_by("code").values_list("code", flat=True))


def copy_to_development(
    actor: User, workspace: Workspace, codes: Collection[str], on_wait: OnWait = None
) -> dict[str, int]:
    """Replace development's rows, in both layers, all or nothing. Return each dataset's number of rows."""
    require(actor, Action.EDIT, workspace)
    require_dev_prod(workspace)
    prod, dev = Site.of(workspace, Environment.PROD), Site.of(workspace, Environment.DEV)
    reads, writes = ([each for code in codes for each in both_layers(site, code)] for site in (prod, dev))
    with taking_turn(workspace, "a copy of production's rows", Resources.of(reads, writes), on_wait):
        if missing := set(codes) - set(copyable(workspace)):
            raise Refusal(f"The dataset {min(missing)} is not in both environments. Publish a DTP that uses it first.")
        datasets = list(workspace.datasets.filter(environment=Environment.DEV, code__in=codes).order_by("code"))
        counts = {}
        with explaining_closed_rows(), connect_as_owner(workspace.timezone) as owner, owner.transaction():
            for dataset in datasets:
                code, typology = dataset.code, next(iter(dataset.typologies), "")
                with recording(owner, Origin(Kind.COPY, str(actor))) as recorded:
                    for layer in ((prod.reporting_schema, dev.reporting_schema), (prod.schema, dev.schema)):
                        source, target = (read_tables(owner, schema, [code])[code] for schema in layer)
                        recorded.will_write(target, replaces=True)
                        counts[code] = copy_rows(owner, source, target, typology)
                published = workspace.datasets.get(environment=Environment.PROD, code=code)
                replace_record(owner, dataset, recorded.id, published)
        with connect_as_owner() as owner:
            distribute_rows(owner, writes)
        audit.record(actor, "dataset.copy_to_development", ", ".join(counts), workspace)
    return counts


def copy_rows(owner: Connection, source: Table, target: Table, first_typology: str) -> int:
    """Replace the target's rows, matching columns by name. Columns that only development has stay NULL."""
    kinds = dict(source.columns)
    values = {name: converted(quoted(name), kinds[name], kind) for name, kind in target.columns if name in kinds}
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
