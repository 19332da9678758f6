"""Statistics and vacuuming, where waiting for autovacuum would cost more than doing it now."""

from collections import Counter
from contextlib import suppress
from functools import lru_cache

from psycopg import errors

from tasks.execution.process.worker_process import this_process
from tasks.runs.context import RunContext
from tasks.schema.spec import ActivitySpec
from tasks.state import wakeups
from tasks.transaction.record import Record
from workspaces.datasets.changes import distribute_rows
from workspaces.locking.resources import EVERY, Resource
from workspaces.models import Dataset
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site, partition_name, quoted

SMALL_ROWS = 2_000
BACKGROUND_VACUUM_ROWS = 10_000
CHANGED_SHARE = 0.1
# Truncating a table's empty pages would block its readers.
VACUUM = "vacuum (skip_locked, truncate false)"

changed_rows: Counter[tuple[int, str | None]] = Counter()


def maintain_target(context: RunContext, activity: ActivitySpec, record: Record) -> None:
    """Partition, analyse or vacuum the target if needed, after the commit and before its followers start."""
    if not activity.target or not ("rows" in record or "versions" in record):
        return
    shape, stored = context.shape(activity.target), context.stored_name(activity.target)
    if shape.partition_by and not context.run.is_debug:
        layers = written_schemas(context.site.schema, context.site, activity.update_reporting)
        parts = [Resource(schema, activity.target, activity.typology or EVERY) for schema in layers]
        distribute_rows(this_process().owner(), parts)
    if not (changed := sum(record.get("rows", {}).values())):
        return
    is_analysed = changed >= SMALL_ROWS and activity.target in datasets_needing_statistics(context)
    if is_analysed:
        maintain(this_process().owner(), "analyze (skip_locked)", quoted(context.target_schema, stored), changed)
    part = (shape.id, activity.typology)
    changed_rows[part] += changed
    if activity.empty and not (activity.slice + activity.reporting_filter).strip() and changed < SMALL_ROWS:
        # Vacuuming such a small part takes less time than sending a message.
        if changed_rows[part] >= SMALL_ROWS:
            del changed_rows[part]
            table = partition_name(stored, activity.typology)
            is_published = activity.update_reporting and not context.run.is_debug
            schemas = written_schemas(context.target_schema, context.site, is_published)
            run_unless_busy(
                this_process().owner(), f"{VACUUM} {', '.join(quoted(schema, table) for schema in schemas)}"
            )
    elif changed_rows[part] >= BACKGROUND_VACUUM_ROWS and not context.run.is_debug:
        typology = shape.typologies.index(activity.typology) if activity.typology else None
        wakeups.send(
            "tidy", "default", shape.id, typology, changed_rows.pop(part), is_analysed, activity.update_reporting
        )


@lru_cache(maxsize=32)
def datasets_needing_statistics(context: RunContext) -> set[str]:
    """Return the datasets whose statistics matter, because a query of the run does more than copy them."""
    nodes = [node for block in context.plan.blocks for node in block.nodes if node.costly]
    names = {read.name for node in nodes for read in node.reads if read.space == context.site.schema}
    return set(context.targets) if "*" in names else names


def vacuum_dataset(
    dataset_id: int, typology_index: int | None, changed: int, is_analysed: bool, is_published: bool
) -> None:
    """Vacuum and analyse a part. Otherwise a loop that refills a table would scan more dead rows with every pass."""
    if not (dataset := Dataset.objects.select_related("workspace").filter(pk=dataset_id).first()):
        return
    site = Site.of(dataset.workspace, dataset.environment)
    typology = dict(enumerate(dataset.typologies)).get(typology_index) if typology_index is not None else None
    owner = this_process().owner()
    for schema in written_schemas(site.schema, site, is_published):
        maintain(owner, VACUUM, quoted(schema, partition_name(dataset.code, typology)), changed)
        if not (is_analysed and schema == site.schema):
            maintain(owner, "analyze (skip_locked)", quoted(schema, dataset.code), changed)


def written_schemas(target_schema: str, site: Site, is_published: bool) -> list[str]:
    return [target_schema, site.reporting_schema] if is_published else [target_schema]


def maintain(owner: Connection, command: str, table: str, changed: int) -> None:
    """Run a maintenance command if enough of the table has changed. Smaller changes are left to autovacuum."""
    rows = owner.execute("select reltuples from pg_class where oid = to_regclass(%s)", [table]).fetchone()
    if rows and changed >= rows[0] * CHANGED_SHARE:
        run_unless_busy(owner, f"{command} {table}")


def run_unless_busy(owner: Connection, statement: str) -> None:
    """Run a maintenance statement, unless the table is locked or missing, or the disk is full."""
    with suppress(errors.LockNotAvailable, errors.UndefinedTable, errors.DiskFull):
        owner.execute(statement)
