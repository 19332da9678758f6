"""Empty temporary tables with the columns of datasets. A dry run parses queries against them, and locks no dataset."""

import re
from collections.abc import Collection

from workspaces.warehouse.catalog import DatasetDefinition, Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import column_list, key_name
from workspaces.warehouse.names import STAND_IN_SCHEMA, Site, quoted


def put_stand_ins(owner: Connection, datasets: Collection[DatasetDefinition]) -> None:
    """Create or replace the stand-ins. That drops the views over them, as changing a table does."""
    tables = [Table.declared(STAND_IN_SCHEMA, each) for each in datasets if not each.view]
    owner.execute(";".join(f"drop table if exists {each.sql} cascade; {_create(each)}" for each in tables))


def drop_stand_in(owner: Connection, dataset: DatasetDefinition) -> None:
    kind = "view" if dataset.view else "table"
    owner.execute(f"drop {kind} if exists {quoted(STAND_IN_SCHEMA, dataset.code)} cascade")


def _create(table: Table) -> str:
    # The key decides which columns a GROUP BY must list.
    parts = [f"{quoted(name)} {kind}" for name, kind in table.columns]
    parts += [f"constraint {key_name(table)} primary key ({column_list(table.key)})"] if table.key else []
    return f"create table {table.sql} ({', '.join(parts)})"


def without_own_schema(site: Site, query: str) -> str:
    """Blank out the workspace's schema before a table, so that the stand-in is read and positions stay the same."""
    schema = rf'(?<![\w$])((?:from|join)\s+)("?{re.escape(site.schema)}(?:_reporting)?"?\s*\.)'
    return re.sub(schema, lambda found: found[1] + " " * len(found[2]), query, flags=re.IGNORECASE)
