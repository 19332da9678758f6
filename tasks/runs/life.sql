-- The start and the end of a run. Every run pays for them, so each is one round trip.

-- Keeps a run's plan and narrows its turn, or gives NULL if its root was taken away. Without the turn, the root waits.
-- That happens under the queue's lock, so whatever lets the run in later finds the root waiting, and wakes it.
create function tierflow.ask_turn(
    run bigint, root bigint, held uuid, plan text, workspace bigint, purpose text, marks text[], blockers text[]
) returns boolean language plpgsql as $$
declare
    is_granted boolean;
begin
    if not tierflow.holds(run, root, held) then
        return null;
    elsif plan is not null then
        insert into tasks_runplan (run_id, document) values (run, plan);
    end if;
    perform pg_advisory_xact_lock(1, 0);
    is_granted := tierflow.take_turn(run, workspace, purpose, marks, blockers);
    if not is_granted then
        update tasks_step set state = 'waiting' where id = root;
    end if;
    perform tierflow.admit();
    return is_granted;
end $$;

-- Starts the clock of a root that the caller still holds.
create function tierflow.begin_run(run bigint, root bigint, held uuid, starts_with text)
returns boolean language plpgsql as $$
declare
    moment timestamptz := clock_timestamp();
begin
    if not tierflow.holds(run, root, held) then
        return false;
    end if;
    update tasks_step set variables = starts_with, started_at = moment where id = root;
    update tasks_run set state = 'running', started_at = coalesce(started_at, moment) where id = run;
    return true;
end $$;

-- The held runs that may be waiting for this one.
create function tierflow.downstream(run bigint) returns setof bigint language sql stable as $$
    select held.id from tasks_run upstream join tasks_dtp dtp on dtp.id = upstream.dtp_id, lateral (
        select id from tasks_run
        where workspace_id = upstream.workspace_id and business_date = upstream.business_date and is_held
            and dtp.code = any(awaited_dtps)
        offset 0
    ) as held
    where upstream.id = run
    union all
    select id from tasks_run where previous_id = run and is_held and upstream_runs <> '{}'
$$;

-- Under the run's lock and the queue's. `writers` are its activities with a target. Gives the run chained to it.
create function tierflow.end_run(run bigint, outcome text, why text, writers json) returns bigint language plpgsql as $$
declare
    ended record;
    began timestamptz;
    chained bigint;
    next_root bigint;
begin
    update tasks_run set state = outcome, finished_at = clock_timestamp(), is_held = false where id = run
    returning workspace_id, environment, resumes into ended;
    update tasks_step set state = outcome, finished_at = clock_timestamp(), error = why
    where run_id = run and code = '' and kind = 'root' returning started_at into began;

    -- Only what succeeded since the root last started counts: a resumed run must not claim older changes anew.
    insert into workspaces_part as part
        (dataset_id, typology, changed_at, changed_by_run, published_at, published_by_run)
    select dataset.id, writer.typology, max(step.finished_at), run,
        max(step.finished_at) filter (where writer.publishes), max(run) filter (where writer.publishes)
    from json_to_recordset(writers) as writer(dtp text, code text, target text, typology text, publishes boolean)
    cross join lateral (
        select finished_at from tasks_step
        where run_id = run and code = writer.code and dtp = writer.dtp and kind = 'activity' and state = 'succeeded'
            and finished_at >= began
        order by finished_at desc limit 1
    ) as step
    cross join lateral (
        select id from workspaces_dataset
        where workspace_id = ended.workspace_id and environment = ended.environment and code = writer.target offset 0
    ) as dataset
    group by 1, 2
    on conflict (dataset_id, typology) do update set changed_at = excluded.changed_at, changed_by_run = run,
        published_at = coalesce(excluded.published_at, part.published_at),
        published_by_run = coalesce(excluded.published_by_run, part.published_by_run)
    where excluded.changed_at > part.changed_at;

    delete from workspaces_turn where run_id = run;
    -- One that is locked is being cancelled, by someone who will want the queue next.
    select follower.id, parked.id into chained, next_root from tasks_run follower, lateral (
        select id from tasks_step where run_id = follower.id and code = '' and kind = 'root' and state = 'waiting'
        for no key update skip locked
    ) as parked
    where previous_id = run and is_held and outcome = 'succeeded' for no key update of follower skip locked;
    if found then
        update tasks_run set is_held = false where id = chained;
        update tasks_step set state = 'ready' where id = next_root;
    end if;
    -- Waking every listener would cost a quick backfill a twentieth of its time, and its command looks for itself.
    if chained is null or ended.resumes > 0 then
        perform pg_notify('tierflow_ended', run::text);
    end if;
    return chained;
end $$;

-- Ends a run whose root the caller still holds, and claims the root of the one chained to it.
-- It does nothing, and gives no row, where there is more to do than that.
create function tierflow.succeed(run bigint, root bigint, held uuid, writers json)
returns setof tierflow.handover language plpgsql as $$
declare
    chained bigint;
    taken tierflow.handover;
begin
    if not tierflow.holds(run, root, held) then
        return;
    end if;
    perform pg_advisory_xact_lock(1, 0);
    -- Held runs join the queue behind this run, or behind the one chained to it.
    if exists (select from tierflow.downstream(run))
        or exists (select from tierflow.downstream((select id from tasks_run where previous_id = run limit 1)))
    then
        return;
    end if;
    chained := tierflow.end_run(run, 'succeeded', '', writers);
    perform tierflow.admit();
    if chained is null then
        -- In a chain, the next commit of an activity flushes this one too, and until then receipts can make it again.
        set local synchronous_commit = on;
    -- A run's lock comes before the queue's, so it cannot be waited for here.
    elsif pg_try_advisory_xact_lock(2, chained::int) then
        taken := tierflow.claim(chained, (select lease_id from tasks_step where id = root), false, true, 1);
    else
        perform pg_notify('tierflow_wake', chained::text);
    end if;
    return next taken;
end $$;
