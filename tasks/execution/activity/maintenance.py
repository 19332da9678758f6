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
from workspaces.models import Dataset
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site, partition_name, quoted

SMALL_ROWS = 2_000
TIDY_FROM_ROWS = 10_000
CHANGED_SHARE = 0.1
# Cutting off a table's empty end would block its readers.
VACUUM = "vacuum (skip_locked, truncate false)"

churn: Counter[tuple[int, str | None]] = Counter()


def maintain_target(context: RunContext, activity: ActivitySpec, record: Record) -> None:
    """After a commit, and before the activity's followers may start."""
    if not activity.target or not (changed := sum(record.get("rows", {}).values())):
        return
    shape = context.shape(activity.target)
    is_analysed = changed >= SMALL_ROWS and activity.target in planned_against(context)
    if is_analysed:
        maintain(
            this_process().owner(), "analyze (skip_locked)", quoted(context.target_schema, activity.target), changed
        )
    part = (shape.id, activity.typology)
    churn[part] += changed
    if activity.empty and not (activity.slice + activity.reporting_filter).strip() and changed < SMALL_ROWS:
        # So small a part is vacuumed in less time than a message takes.
        if churn[part] >= SMALL_ROWS:
            del churn[part]
            table = partition_name(activity.target, activity.typology)
            is_published = activity.update_reporting and not context.run.is_debug
            schemas = [context.target_schema, *[context.site.reporting_schema] * is_published]
            run_unless_busy(
                this_process().owner(), f"{VACUUM} {', '.join(quoted(schema, table) for schema in schemas)}"
            )
    elif churn[part] >= TIDY_FROM_ROWS and not context.run.is_debug:
        typology = shape.typologies.index(activity.typology) if activity.typology else None
        wakeups.send("tidy", "default", shape.id, typology, churn.pop(part), is_analysed, activity.update_reporting)


@lru_cache(maxsize=32)
def planned_against(context: RunContext) -> set[str]:
    """The datasets that some query of the run does more with than copy."""
    nodes = [node for block in context.plan.blocks for node in block.nodes if node.costly]
    names = {read.name for node in nodes for read in node.reads if read.space == context.site.schema}
    return set(context.targets) if "*" in names else names


def vacuum_dataset(
    dataset_id: int, typology_index: int | None, changed: int, is_analysed: bool, is_published: bool
) -> None:
    """Without it, a loop that refills a table would scan more dead rows with every pass."""
    if not (dataset := Dataset.objects.select_related("workspace").filter(pk=dataset_id).first()):
        return
    site = Site.of(dataset.workspace, dataset.environment)
    typology = dict(enumerate(dataset.typologies)).get(typology_index) if typology_index is not None else None
    owner = this_process().owner()
    for schema in [site.schema, *([site.reporting_schema] if is_published else [])]:
        maintain(owner, VACUUM, quoted(schema, partition_name(dataset.code, typology)), changed)
        if not (is_analysed and schema == site.schema):
            maintain(owner, "analyze (skip_locked)", quoted(schema, dataset.code), changed)


def maintain(owner: Connection, command: str, table: str, changed: int) -> None:
    """A small change to a large table is left to autovacuum."""
    rows = owner.execute("select reltuples from pg_class where oid = to_regclass(%s)", [table]).fetchone()
    if rows and changed >= rows[0] * CHANGED_SHARE:
        run_unless_busy(owner, f"{command} {table}")


def run_unless_busy(owner: Connection, statement: str) -> None:
    """A table that is busy or gone is left alone."""
    with suppress(errors.LockNotAvailable, errors.UndefinedTable, errors.DiskFull):
        owner.execute(statement)
