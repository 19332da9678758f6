-- Twins are the scheduled runs of the same snapshots. After an outage there can be thousands, and they all use the same
-- resources unless a value names a table. So only the first is planned at once; the others are planned when they can start.

-- Gives a turn other labels for resources, and keeps those that tie it to other runs.
create function tierflow.with_run_labels(shared text[], own text[]) returns text[] language sql immutable
return array(
    select label from unnest(shared) as label where not starts_with(label, 'w run ')
    union all select label from unnest(own) as label where starts_with(label, 'w run ')
);

-- For a run that has just reserved its turn. If it has a twin in the queue, it takes that twin's labels and waits.
create function tierflow.follow_twin(run bigint, key text) returns boolean language plpgsql :index_plans as $$
declare
    twin workspaces_turn := (select turn from workspaces_turn as turn where twin_key = key order by id desc limit 1);
begin
    if twin.id is null then
        update workspaces_turn set twin_key = key, is_reservation = true where run_id = run;
        return false;
    end if;
    update workspaces_turn set twin_key = key, is_reservation = twin.is_reservation, granted = false, waits_for = null,
        labels = tierflow.with_run_labels(twin.labels, labels),
        conflicting_labels = tierflow.with_run_labels(twin.conflicting_labels, conflicting_labels)
    where run_id = run;
    update tasks_step set state = 'waiting' where run_id = run and code = '' and kind = 'root' and state = 'ready';
    return true;
end $$;

-- Has these runs planned, although they cannot start yet.
create function tierflow.wake_roots(runs bigint[]) returns void language plpgsql :index_plans as $$
begin
    update tasks_step set state = 'ready' where run_id = any(runs) and code = '' and kind = 'root' and state = 'waiting';
    perform pg_notify(:wake_channel, run::text) from unnest(runs) as run;
end $$;

-- For a run that has just been planned. Its twins take its labels or, where its plan depends on values, are planned too.
create function tierflow.narrow_twins(run bigint, is_shared boolean) returns void language plpgsql :index_plans as $$
declare
    planned workspaces_turn;
    runs bigint[];
    places bigint[];
begin
    if not exists (select from workspaces_turn where run_id = run and is_reservation) then
        return;
    end if;
    perform pg_advisory_xact_lock(1, 0);
    select * into planned from workspaces_turn where run_id = run;
    with twins as (
        update workspaces_turn set is_reservation = false, twin_key = case when is_shared then twin_key end,
            labels = case when is_shared then tierflow.with_run_labels(planned.labels, labels) else labels end,
            conflicting_labels = case
                when is_shared then tierflow.with_run_labels(planned.conflicting_labels, conflicting_labels)
                else conflicting_labels
            end
        where twin_key = planned.twin_key and is_reservation returning id, run_id
    )
    select array_agg(id), array_remove(array_agg(run_id), run) into places, runs from twins;
    if not is_shared then
        perform tierflow.wake_roots(runs);
    elsif runs <> '{}' then
        update workspaces_turn set waits_for = null where id = any(places) or waits_for = any(places);
        perform tierflow.admit();
    end if;
end $$;
