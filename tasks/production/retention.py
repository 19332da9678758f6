"""Removing old runs, expired history and unused files. Runs are deleted whole. The audit log is kept."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Exists, OuterRef

from tasks.definition.results import forget_results_of_deleted_runs
from tasks.models import Backfill, Run, Snapshot
from tasks.runs.files import discard_unused_files
from workspaces.datasets.history.keeping import expire_history
from workspaces.exports import downloads
from workspaces.loads import incoming_files
from workspaces.utilities.bulk_delete import delete_in_bulk

BATCH = 100
SNAPSHOT_GRACE = timedelta(minutes=30)
"""How long an unused snapshot is kept, because a launch may not have saved its run yet."""

# An open run may still continue: it is active, or it can be resumed and is recent or has no later success.
# A run is cited while it is its DTP's latest success, or present rows, kept rows or a stored variable come from it.
# The runs whose rows and outputs it used are kept with it, and so are those that it reused.
EXPIRED = """
    with recursive open as materialized (
        select workspace_id, environment, business_date, backfill_id from tasks_run run
        where state in ('queued', 'running') or state <> 'succeeded' and trigger <> 'debug' and (
            finished_at >= %(cutoff)s or not exists (
                select from tasks_run later
                where later.dtp_id = run.dtp_id and later.environment = run.environment and later.id > run.id
                    and later.state = 'succeeded' and later.trigger <> 'debug' and later.finished_at > run.finished_at
            )
        )
    ), needed as materialized (
        select distinct workspace_id, environment, business_date - back as business_date
        from open, generate_series(0, %(look_back)s::integer) as back
    ), successes as materialized (
        select id, dtp_id, environment, business_date, finished_at from tasks_run
        where state = 'succeeded' and trigger <> 'debug' and "only" = '{}'
    ), cited as materialized (
        (select distinct on (dtp_id, environment) id from successes order by dtp_id, environment, finished_at desc)
        union (
            select distinct on (dtp_id, environment) id from successes
            order by dtp_id, environment, business_date desc, id desc
        )
        union select unnest(%(in_history)s::bigint[])
        union select substring(origin from ' in run ([0-9]+)$')::bigint from variables_storedvariable
    ), kept as (
        select id from cited
        union select used.id from tasks_run recent join tasks_run used on used.id = any(recent.upstream_runs)
        where used.finished_at < %(cutoff)s and (recent.finished_at is null or recent.finished_at >= %(cutoff)s)
        union select source.id from kept, lateral (
            select unnest(upstream_runs) from tasks_run where id = kept.id
            union all
            select (regexp_matches(record, '"run": ?([0-9]+)', 'g'))[1]::bigint from tasks_step where run_id = kept.id
        ) as source(id)
    )
    select id from tasks_run run
    where finished_at < %(cutoff)s
        and not exists (select from kept where id = run.id)
        and not exists (
            select from tasks_step step join tasks_run reuser on reuser.id = step.run_id
            where step.reused_run = run.id and (
                reuser.finished_at is null or reuser.finished_at >= %(cutoff)s or reuser.id in (select id from kept)
            )
        )
        and not exists (select from tasks_debugpartition where run_id = run.id)
        and not exists (select from open where backfill_id = run.backfill_id)
        and (trigger = 'debug' or business_date < %(earliest)s) and not exists (
            select from needed where run.trigger <> 'debug'
                and (workspace_id, environment, business_date) = (run.workspace_id, run.environment, run.business_date)
        )
    order by id
"""
UNUSED_SNAPSHOTS = """
    select id from tasks_snapshot
    except select snapshot_id from tasks_dtp
    except select value::bigint
    from (select snapshots from tasks_run union select snapshots from tasks_version) as holder,
        json_each_text(snapshots::json)
"""


def remove_expired(now: datetime) -> None:
    cutoff = now - timedelta(days=settings.RETENTION_DAYS)
    # The business date is yesterday's, which in the westernmost zones is two days before the date in UTC.
    earliest = now.date() - timedelta(days=settings.LOOKBACK_DAYS + 2)
    limits = {"cutoff": cutoff, "earliest": earliest, "look_back": settings.LOOKBACK_DAYS}
    expired = ids_of(EXPIRED, {**limits, "in_history": expire_history(now, cutoff)})
    for start in range(0, len(expired), BATCH):
        with transaction.atomic():
            # One may have been resumed meanwhile.
            batch = Run.objects.filter(pk__in=expired[start : start + BATCH], finished_at__lt=cutoff)
            locked = list(batch.select_for_update(skip_locked=True).values_list("pk", flat=True))
            delete_in_bulk(Run.objects.filter(pk__in=locked))
    Backfill.objects.filter(~Exists(Run.objects.filter(backfill=OuterRef("pk")))).delete()
    forget_results_of_deleted_runs()
    discard_unused_files()
    remove_unused_snapshots(now)
    incoming_files.discard_old(now)
    downloads.discard_expired(now)


def remove_unused_snapshots(now: datetime) -> None:
    unused = ids_of(UNUSED_SNAPSHOTS, {})
    for start in range(0, len(unused), BATCH):
        batch = Snapshot.objects.filter(pk__in=unused[start : start + BATCH])
        batch.filter(unused_since__lt=now - SNAPSHOT_GRACE).only("pk").delete()
        batch.filter(unused_since=None).update(unused_since=now)


def ids_of(query: str, parameters: dict[str, object]) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)  # type: ignore[arg-type]
        return [pk for (pk,) in cursor.fetchall()]
