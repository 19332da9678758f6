"""How long history keeps rows, the space that they take, and removing them."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from psycopg.errors import LockNotAvailable

from workspaces import audit
from workspaces.errors import Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action, require
from workspaces.utilities.phrases import counted
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import Site, quoted
from workspaces.warehouse.versions import HISTORY_SCHEMA

UNDO_DAYS = 30
ONE_VERSION = "whole_"
"""The start of the name of a table that keeps the rows of a single version."""
EMPTIED_TABLES = """
    select tablename::text from pg_tables where schemaname = %s and starts_with(tablename, %s)
    except select kept_in from tierflow.versions
"""
FORGET = """
    with chosen as (
        select schema, dataset, typology, id, kept_in from tierflow.versions version
        where kept is not null and {condition} for update
    ), forgotten as (
        update tierflow.versions version set kept = null, kept_in = null, kept_rows = 0 from chosen
        where (version.schema, version.dataset, version.typology, version.id)
            = (chosen.schema, chosen.dataset, chosen.typology, chosen.id)
    )
    select kept_in, array_agg(id) from chosen group by 1
"""
EXPIRED = """extract(epoch from %(now)s - at) / 86400 > greatest(
    case when kind <> 'activity' then %(undo_days)s else 0 end,
    (
        select coalesce(days::numeric, 'infinity') from tierflow.kept_datasets kept
        where (kept.schema, kept.dataset) = (version.schema, version.dataset)
    )
)"""
# The next version stays and has no rows either, so it still marks that no earlier state can be built.
DELETE_OLD_VERSIONS = """
    delete from tierflow.versions version where kind = 'activity' and kept is null and at < %s and (
        select kind = 'activity' and kept is null from tierflow.versions next
        where (next.schema, next.dataset, next.typology) = (version.schema, version.dataset, version.typology)
            and next.id > version.id
        order by id limit 1
    )
"""
CITED_RUNS = """
    select run from tierflow.versions where kept is not null and run is not null
    union (
        select distinct on (schema, dataset, typology) run from tierflow.versions where run is not null
        order by schema, dataset, typology, id desc
    )
"""
SPACE = """
    select dataset, count(distinct id), sum(kept_rows)::bigint, min(at), (
        select coalesce(sum(pg_total_relation_size(format('%%I.%%I', %(history)s::text, name))), 0)::bigint
        from unnest(array_agg(distinct kept_in)) as name where name is not null
    ) as bytes, max(id)
    from tierflow.versions where schema = any(%(schemas)s) and kept is not null group by 1 order by bytes desc, 1
"""


class Space(NamedTuple):
    dataset: str
    changes: int
    rows: int
    since: datetime
    bytes: int
    latest: int


def space_of(workspace: Workspace, environment: str) -> list[Space]:
    """Return what history keeps for each dataset, deleted ones included, largest first."""
    site = Site.of(workspace, environment)
    with connect_as_owner() as owner:
        found = owner.execute(SPACE, {"history": HISTORY_SCHEMA, "schemas": [site.schema, site.reporting_schema]})
        return list(map(Space._make, found))


def purge(
    actor: User, workspace: Workspace, environment: str, code: str, reason: str, before: datetime | None = None
) -> str:
    """Delete the kept rows of a dataset, or those of its changes before a time. The list of changes stays."""
    require(actor, Action.ADMINISTER, workspace)
    if not reason.strip():
        raise Refusal("A purge needs a reason, which goes into the audit log.")
    site = Site.of(workspace, environment)
    condition = "schema = any(%(schemas)s) and dataset = %(code)s and at < coalesce(%(before)s, now())"
    with connect_as_owner() as owner:
        with owner.transaction():
            values = {"schemas": [site.schema, site.reporting_schema], "code": code, "before": before}
            if not (forgotten := _forget(owner, condition, values)):
                raise Refusal(f"History keeps no rows of {code}{' from before that time' if before else ''}.")
            line = f"Purged the rows of {counted(len(set().union(*forgotten.values())), 'change')} of {code}."
            # The record commits first, so a crash cannot leave a purge without one.
            audit.record(actor, "history.purge", f"{site.schema}.{code}", workspace, f"{line} {reason.strip()}")
        for table in (each for each in forgotten if each and not each.startswith(ONE_VERSION)):
            owner.execute(f"vacuum (skip_locked) {quoted(HISTORY_SCHEMA, table)}")
    return line


def expire_history(now: datetime, cutoff: datetime) -> list[int]:
    """Delete expired rows, and the versions from before `cutoff` that tell nothing. Return the runs still cited."""
    with connect_as_owner() as owner:
        with owner.transaction():
            _forget(owner, EXPIRED, {"now": now, "undo_days": UNDO_DAYS})
        for (table,) in owner.execute(EMPTIED_TABLES, [HISTORY_SCHEMA, ONE_VERSION]).fetchall():
            _try_to_drop(owner, table)
        owner.execute(DELETE_OLD_VERSIONS, [cutoff])
        owner.execute("delete from tierflow.past_queries where made_at < now() - interval '1 day'")
        return [run for (run,) in owner.execute(CITED_RUNS)]


def _forget(owner: Connection, condition: str, values: dict[str, Any]) -> dict[str | None, Collection[int]]:
    """Delete the kept rows of some versions. Return the ids of those versions by the table that had their rows."""
    forgotten = dict[str | None, Collection[int]](owner.execute(FORGET.format(condition=condition), values).fetchall())
    for table, ids in forgotten.items():
        if table and not (table.startswith(ONE_VERSION) and _try_to_drop(owner, table)):
            owner.execute(f"delete from {quoted(HISTORY_SCHEMA, table)} where version = any(%s)", [ids])
    return forgotten


def _try_to_drop(owner: Connection, table: str) -> bool:
    """Drop a table of kept rows, unless that would wait for a backup or another reader."""
    with suppress(LockNotAvailable), owner.transaction():
        owner.execute(f"lock table {quoted(HISTORY_SCHEMA, table)} nowait; drop table {quoted(HISTORY_SCHEMA, table)}")
        return True
    return False
