-- The transitions of a run. Every run goes through them, so each is one round trip.

-- Stores a run's plan and narrows its turn. The root waits if the turn is not granted, or if no labels are given. This
-- happens under the queue's lock, so the process that admits the run later finds the root waiting and wakes it.
create function tierflow.request_turn(
    run bigint, root bigint, held uuid, plan text, workspace bigint, purpose text, labels text[], conflicting_labels text[]
) returns text language plpgsql :index_plans as $$
declare
    is_granted boolean := false;
begin
    if not tierflow.holds(run, root, held) then
        return 'taken away';
    elsif plan is not null then
        insert into tasks_runplan (run_id, document) values (run, plan);
    end if;
    perform pg_advisory_xact_lock(1, 0);
    if labels is not null then
        is_granted := tierflow.take_turn(run, workspace, purpose, labels, conflicting_labels);
    end if;
    if not is_granted then
        update tasks_step set state = 'waiting' where id = root;
    end if;
    perform tierflow.admit();
    return case when is_granted then 'granted' else 'waiting' end;
end $$;

-- Marks a run as running and sets its start time, if the caller still holds the root.
create function tierflow.begin_run(run bigint, root bigint, held uuid, starts_with text)
returns boolean language plpgsql :index_plans as $$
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

-- Returns the held runs that may be waiting for this run.
create function tierflow.downstream(run bigint) returns setof bigint language sql stable :index_plans as $$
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

-- Ends a run; nothing else does. A worker passes the root that it holds, and any other caller must have locked the run.
-- `next_run` is the next run of a backfill. If `is_awaited`, the caller must queue it and the held runs that waited.
create function tierflow.end_run(
    run bigint, root bigint, held uuid, outcome text, message text,
    out handover tierflow.handover, out next_run bigint, out is_awaited boolean, out has_warned boolean
) language plpgsql :index_plans as $$
declare
    ended record;
    next_root bigint;
    turn workspaces_turn;
    turn_behind bigint;
    run_behind bigint;
begin
    if root is not null and not tierflow.holds(run, root, held) then
        handover.was_taken_away := true;
        return;
    end if;
    has_warned := outcome = 'succeeded' and exists (
        select from tasks_failedcheck failed
        where run_id = run and (select state = 'succeeded' and not superseded from tasks_step where id = failed.step_id)
    );
    perform pg_advisory_xact_lock(1, 0);
    update tasks_run set state = outcome, finished_at = clock_timestamp(), is_held = false, has_warnings = has_warned
    where id = run returning resumes into ended;
    update tasks_step set state = outcome, finished_at = clock_timestamp(), error = message
    where run_id = run and code = '' and kind = 'root';
    select * into turn from workspaces_turn where run_id = run;
    if found then
        turn_behind := (select id from workspaces_turn where waits_for = turn.id limit 1);
        delete from workspaces_turn where id = turn.id;
        if turn.is_reservation then
            -- Its twins were waiting for its plan.
            perform tierflow.wake_roots(array(select run_id from workspaces_turn where twin_key = turn.twin_key order by id limit 1));
        end if;
        perform tierflow.admit();
    end if;
    if outcome = 'succeeded' then
        is_awaited := exists (select from tierflow.downstream(run))
            or exists (select from tierflow.downstream((select id from tasks_run where previous_id = run limit 1)));
        -- A locked run is being cancelled by a process that needs the queue's lock next, so it is skipped.
        select follower.id, parked.id into next_run, next_root from tasks_run follower, lateral (
            select id from tasks_step where run_id = follower.id and code = '' and kind = 'root' and state = 'waiting'
            for no key update skip locked
        ) as parked
        where previous_id = run and is_held for no key update of follower skip locked;
    end if;
    if next_run is not null then
        update tasks_run set is_held = false where id = next_run;
        update tasks_step set state = 'ready' where id = next_root;
        -- A run's lock must be taken before the queue's, so waiting for it here could deadlock.
        if not is_awaited and pg_try_advisory_xact_lock(2, next_run::int) then
            handover := tierflow.claim_next(next_run, (select lease_id from tasks_step where id = root), false, true, 1);
        else
            perform pg_notify(:wake_channel, next_run::text);
        end if;
    else
        -- Inside a backfill, the next activity's commit flushes this one too. Until then, receipts can restore it.
        perform pg_catalog.set_config('synchronous_commit', 'on', true);
        -- The worker goes on to a run that has just got its turn, so that a backlog needs no messages.
        select parked.id, parked.run_id into next_root, run_behind from workspaces_turn as granted_turn, lateral (
            select id, run_id from tasks_step where run_id = granted_turn.run_id and code = '' and kind = 'root' and state = 'waiting'
            for no key update skip locked
        ) as parked
        where granted_turn.id = turn_behind and granted and root is not null;
        if found and pg_try_advisory_xact_lock(2, run_behind::int) then
            update tasks_step set state = 'ready' where id = next_root;
            handover := tierflow.claim_next(run_behind, (select lease_id from tasks_step where id = root), false, true, 1);
        end if;
    end if;
    -- Notifying every listener would slow a fast backfill by 5%, and its command polls anyway.
    if next_run is null or ended.resumes > 0 then
        perform pg_notify(:ended_channel, run::text);
    end if;
end $$;
