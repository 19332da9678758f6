"""Views in PostgreSQL. Each has the rights of whoever reads it, so the owner's connection must never read one."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

import psycopg

from workspaces.warehouse.connections import Connection
from workspaces.warehouse.logins import readers_of, role_list
from workspaces.warehouse.names import Login, Site, literal, quoted
from workspaces.warehouse.queries import as_query_error

MARKS = """
    select name, obj_description(rule.oid, 'pg_rewrite'), has_table_privilege(to_regrole(%s)::oid, ev_class, 'select')
    from unnest(%s::text[]) wanted(name), lateral (
        select oid, ev_class from pg_rewrite
        where ev_class = to_regclass(format('%%I.%%I', %s::text, name)) and rulename = '_RETURN' offset 0
    ) rule
"""
DEPENDENCIES = """
    select distinct found.object_names[1], found.object_names[2]
    from pg_rewrite rule, pg_depend, pg_identify_object_as_address(refclassid, refobjid, 0) found
    where ev_class = %s::regclass and classid = 'pg_rewrite'::regclass and objid = rule.oid and (
        refclassid = 'pg_class'::regclass and refobjid <> ev_class
        or refclassid = 'pg_proc'::regclass and (found.object_names[1] = 'tierflow' or found.object_names[2] = 'setv')
    )
    order by 1, 2
"""
RELATIVE_TIME = re.compile(r"'\s*(?:now|today|tomorrow|yesterday)\b", re.IGNORECASE)


def mark_of(site: Site, query: str) -> str:
    """Return the comment that says which query a view was made from. `tierflow.drop_debug_views` knows its start."""
    # PostgreSQL stores a literal time as a moment, so the view must be made again for another time zone.
    return f"tierflow view {hashlib.sha256(f'{site.timezone} {query}'.encode()).hexdigest()}"


def compare_views(owner: Connection, site: Site, queries: Mapping[str, str]) -> dict[str, bool]:
    """Return, for each of these names that is a view, whether it was made from this query and has its grants."""
    if not queries:
        return {}
    found = owner.execute(MARKS, [quoted(site.login(Login.READER)), list(queries), site.storage])
    return {name: mark == mark_of(site, queries[name]) and bool(is_granted) for name, mark, is_granted in found}


def views_among(owner: Connection, site: Site, names: Collection[str]) -> set[str]:
    return set(compare_views(owner, site, dict.fromkeys(names, "")))


def create_view(owner: Connection, site: Site, code: str, query: str, select: str) -> list[tuple[str, str]]:
    """Create a view of `select`, which encloses the query. Return the schema and name of all that it depends on."""
    view = quoted(site.storage, code)
    _create(owner, site, view, select)
    owner.execute(f'comment on rule "_RETURN" on {view} is {literal(mark_of(site, query))}')
    owner.execute(f"grant select on {view} to {role_list(readers_of(site))}")
    return owner.execute(DEPENDENCIES, [view]).fetchall()


def has_frozen_time(owner: Connection, site: Site, code: str, query: str) -> bool:
    """Return whether PostgreSQL has replaced a word such as 'today' with the time at which the view was made."""
    if not RELATIVE_TIME.search(query):
        return False
    return not RELATIVE_TIME.search(_definition(owner, site, code))


def drop_view(owner: Connection, site: Site, code: str) -> None:
    """Drop a view, and the views that read it."""
    if views_among(owner, site, [code]):
        view = quoted(site.storage, code)
        owner.execute(f"select tierflow.drop_debug_views({literal(view)}); drop view {view}")


def copy_view(owner: Connection, site: Site, code: str) -> None:
    """Give a debug run a view of its own, which reads the run's copies in place of the real datasets."""
    _create(owner, site, quoted(site.debug_schema, code), _definition(owner, Site(site.schema, site.timezone), code))


def _definition(owner: Connection, site: Site, code: str) -> str:
    """PostgreSQL writes the names that are on the search path without their schema."""
    with _searching(owner, site):
        [(definition,)] = owner.execute("select pg_get_viewdef(%s::regclass)", [quoted(site.storage, code)])
    return str(definition)


def _create(owner: Connection, site: Site, view: str, select: str) -> None:
    try:
        with _searching(owner, site):
            # This executes nothing of the query, and with binary results PostgreSQL accepts only one statement.
            owner.execute(f"create view {view} with (security_invoker) as {select}".encode(), binary=True)
    except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
        raise as_query_error(error, "") from None


@contextmanager
def _searching(owner: Connection, site: Site) -> Iterator[None]:
    with owner.transaction():
        [before] = owner.execute("select current_setting('search_path'), current_setting('TimeZone')")
        change = "select set_config('search_path', %s, true), set_config('TimeZone', %s, true)"
        owner.execute(change, [",".join(map(quoted, site.search_path)), site.timezone])
        yield
        owner.execute(change, before)
