-- The transitions of a step. Each function is one round trip, and the steps of one run change one at a time.

create type tierflow.handover as (
    id bigint, parent_id bigint, pass_number int, "position" int, kind text, token uuid, passes int, reopened boolean,
    attempt int, failures int, losses int, error text, run_id bigint,
    resumes int, cancel_requested boolean, workers_wanted int, workers_wanted_elsewhere int, was_taken_away boolean
);

-- Returns a step's token if it is running. With a plain condition, the planner could scan all running steps instead of
-- using the id.
create function tierflow.token_if_running(state text, token uuid) returns uuid language sql immutable
return case when state = 'running' then token end;

-- Takes the run's lock, and returns whether the caller still holds the step.
create function tierflow.holds(run bigint, step bigint, held uuid) returns boolean language plpgsql :index_plans as $$
begin
    perform pg_advisory_xact_lock(2, run::int);
    return (select tierflow.token_if_running(state, token) = held from tasks_step where id = step) is true;
end $$;

-- Returns how many messages to send. `fresh` is the number of steps that have just become ready, or NULL if a message
-- was consumed. Each worker that receives a message sends another while steps are ready, so a few messages reach any
-- number of worker processes. Older ready steps therefore have a message already. An extra one would be passed on
-- indefinitely, and would delay other runs. It runs with the planner settings of claim_next, its only caller.
create function tierflow.workers_wanted(run bigint, pool boolean, fresh int) returns int language plpgsql as $$
declare
    ready int;
begin
    if fresh <= 0 then
        return 0;
    end if;
    select count(*) into ready from (
        select from tasks_step where run_id = run and distributed = pool and state = 'ready'
        order by id limit coalesce(fresh, 0) + 1
    ) as steps;
    return case when ready > fresh then 0 else least(ready, 3) end;
end $$;

-- Claims the run's oldest ready step, if one is wanted, and returns how many more workers could help.
-- `made_ready` is how many steps the caller has just made ready, or NULL if it is answering a message.
create function tierflow.claim_next(run bigint, lease bigint, pool boolean, wanted boolean, made_ready int)
returns tierflow.handover language plpgsql :index_plans as $$
declare
    taken tierflow.handover;
begin
    perform pg_advisory_xact_lock(2, run::int);
    select id, resumes, cancel_requested into taken.run_id, taken.resumes, taken.cancel_requested from tasks_run where id = run;
    if wanted and not taken.cancel_requested then
        update tasks_step set state = 'running', lease_id = lease, token = gen_random_uuid(),
            started_at = coalesce(started_at, clock_timestamp())
        where id = (select id from tasks_step where run_id = run and distributed = pool and state = 'ready' order by id limit 1)
        returning id, parent_id, pass_number, position, kind, token, passes, reopened, attempt, failures, losses, error
        into taken.id, taken.parent_id, taken.pass_number, taken.position, taken.kind, taken.token, taken.passes,
            taken.reopened, taken.attempt, taken.failures, taken.losses, taken.error;
    end if;
    taken.workers_wanted := tierflow.workers_wanted(run, pool, made_ready - (taken.id is not null)::int);
    taken.workers_wanted_elsewhere := tierflow.workers_wanted(run, not pool, coalesce(made_ready, 0));
    taken.was_taken_away := coalesce(made_ready < 0, false);
    return taken;
end $$;

-- Ends a step that the caller still holds. Returns how many steps that made ready, or -1 if it was taken away.
create function tierflow.end_step(
    run bigint, step bigint, held uuid, outcome text, message text, new_record text, used text[], affected int[],
    reused bigint
) returns int language plpgsql :index_plans as $$
declare
    ended record;
    made_ready int := 0;
    dropped int := 0;
    is_done boolean := outcome in ('succeeded', 'skipped');
    parent_is_ready boolean;
begin
    perform pg_advisory_xact_lock(2, run::int);
    update tasks_step set state = outcome, error = message, record = coalesce(new_record, record), finished_at = clock_timestamp(),
        globals_used = coalesce(used, globals_used), reused_run = reused
    where id = step and tierflow.token_if_running(state, token) = held
    returning parent_id, pass_number, code into ended;
    if not found then
        return -1;
    elsif affected = '{}' then
        null;
    elsif is_done then
        with freed as (
            update tasks_step set predecessors_left = predecessors_left - 1, state = case when predecessors_left = 1 then 'ready' else state end
            where parent_id = ended.parent_id and pass_number = ended.pass_number and position = any(affected)
                and state = 'waiting'
            returning state
        )
        select count(*) into made_ready from freed where state = 'ready';
    else
        update tasks_step set state = 'not_run'
        where parent_id = ended.parent_id and pass_number = ended.pass_number and position = any(affected)
            and (state = 'waiting' or state = 'ready' and started_at is null and failures = 0);
        get diagnostics dropped = row_count;
    end if;
    update tasks_step set open_children = open_children - 1 - dropped,
        state = case when open_children = 1 + dropped then 'ready' else state end,
        error = case when is_done or error <> '' then error else coalesce(nullif(ended.code, ''), 'a delivery') || ' ' || outcome end
    where id = ended.parent_id
    returning state = 'ready' into parent_is_ready;
    return made_ready + parent_is_ready::int;
end $$;

-- Keeps a failed attempt as history, and puts a new one in its place.
create function tierflow.retry_step(run bigint, step bigint, held uuid, message text, new_record text, used text[], retries_used int)
returns int language plpgsql :index_plans as $$
begin
    perform pg_advisory_xact_lock(2, run::int);
    with failed as (
        update tasks_step set state = 'failed', superseded = true, error = message, record = coalesce(new_record, record),
            globals_used = coalesce(used, globals_used), finished_at = clock_timestamp()
        where id = step and tierflow.token_if_running(state, token) = held
        returning *
    )
    insert into tasks_step (run_id, parent_id, pass_number, position, kind, dtp, code, level, distributed, state, attempt, failures, losses)
    select run_id, parent_id, pass_number, position, kind, dtp, code, level, distributed, 'ready', attempt + 1,
        failures + retries_used, (losses + 1) * (1 - retries_used)
    from failed;
    return case when found then 1 else -1 end;
end $$;

-- Adds the children of the next pass to a root, a call or a loop that the caller still holds.
create function tierflow.add_children(run bigint, step bigint, held uuid, pass int, of_dtp text, children json, reopened_children int)
returns int language plpgsql :index_plans as $$
declare
    total int := json_array_length(children) + reopened_children;
    made_ready int;
begin
    perform pg_advisory_xact_lock(2, run::int);
    update tasks_step set state = case when total = 0 then 'ready' else 'open' end, open_children = total, passes = pass,
        reopened = false, error = '', losses = 0
    where id = step and tierflow.token_if_running(state, token) = held;
    if not found then
        return -1;
    end if;
    with made as (
        insert into tasks_step (run_id, parent_id, pass_number, dtp, position, kind, code, level, distributed, predecessors_left, attempt, state)
        select run, step, pass, of_dtp, "position", kind, code, level, distributed, predecessors_left, attempt,
            case when predecessors_left = 0 then 'ready' else 'waiting' end
        from json_to_recordset(children)
            as child("position" int, kind text, code text, level int, distributed boolean, predecessors_left int, attempt int)
        returning state
    )
    select count(*) into made_ready from made where state = 'ready';
    return made_ready + reopened_children + (total = 0)::int;
end $$;
