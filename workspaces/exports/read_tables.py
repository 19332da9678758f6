"""Recording the tables that an export read, so that its file is withheld once a share has ended."""

from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import Login, Site

READABLE = "has_any_column_privilege(%(login)s, c.oid, 'select') and has_schema_privilege(%(login)s, n.oid, 'usage')"
NAME = "format('%%I.%%I', nspname, relname)"
TABLES = "pg_class c join pg_namespace n on n.oid = relnamespace"


def tables_read_by(reader: Connection) -> list[str]:
    """Return the tables that the reader's open transaction has locked, and that its login may read directly."""
    query = f"""
        select distinct {NAME} from {TABLES} join pg_locks on relation = c.oid
        where pid = %(pid)s and relkind in ('r', 'p', 'v') and {READABLE}
    """
    with connect_as_owner() as owner:
        return [name for (name,) in owner.execute(query, {"pid": reader.info.backend_pid, "login": reader.info.user})]


def unreadable_tables(site: Site, tables: list[str]) -> list[str]:
    query = f"""
        select name from unnest(%(tables)s::text[]) name
        where not exists (select from {TABLES} where c.oid = to_regclass(name) and {READABLE}) order by name
    """
    with connect_as_owner() as owner:
        return [name for (name,) in owner.execute(query, {"tables": tables, "login": site.login(Login.READER)})]
