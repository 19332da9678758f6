-- The queue of turns. Whoever changes it holds the advisory lock (1, 0), so that ids follow the order of commits.

-- Returns the last turn before `place` that has one of the conflicting labels.
create function tierflow.obstacle(place bigint, conflicts text[]) returns bigint language plpgsql stable :index_plans as $$
begin
    return (
        select id from workspaces_turn where id < place and case
            -- && compares every pair, which is too slow for two runs with thousands of datasets.
            when cardinality(conflicts) < 100 then labels && conflicts
            else exists (select unnest(labels) intersect select unnest(conflicts))
        end order by id desc limit 1
    );
end $$;

-- Grants every turn that no longer conflicts with an earlier one, and notifies its owner.
create function tierflow.admit() returns void language plpgsql :index_plans as $$
declare
    turn record;
    obstacle bigint;
begin
    if not exists (select from workspaces_turn where not granted or run_id is null) then
        return;
    end if;
    -- A holder other than a run keeps an advisory lock on its turn's id, so its death is detected at once.
    delete from workspaces_turn where run_id is null and id not in (
        select classid::bigint << 32 | objid::bigint from pg_locks
        where locktype = 'advisory' and objsubid = 1 and database = (
            select oid from pg_database where datname = current_database()
        )
    );
    -- A turn is checked again only when the last turn that blocked it has gone, so a long queue costs little.
    for turn in
        select id, run_id, conflicting_labels from workspaces_turn waiting
        where not granted and not exists (select from workspaces_turn where id = waiting.waits_for) order by id
    loop
        obstacle := tierflow.obstacle(turn.id, turn.conflicting_labels);
        update workspaces_turn set granted = obstacle is null, waits_for = obstacle where id = turn.id;
        if obstacle is null and turn.run_id is null then
            perform pg_notify(:granted_channel, '');
        elsif obstacle is null then
            perform pg_notify(:wake_channel, turn.run_id::text);
        end if;
    end loop;
end $$;

-- Adds a run to the queue, or narrows the turn that it already has. Call tierflow.admit afterwards.
create function tierflow.take_turn(run bigint, workspace bigint, for_what text, own_labels text[], conflicts text[])
returns boolean language plpgsql :index_plans as $$
declare
    place bigint := (select id from workspaces_turn where run_id = run);
    obstacle bigint := tierflow.obstacle(coalesce(place, 9223372036854775807), conflicts);
    is_granted boolean := obstacle is null;
begin
    if place is null then
        insert into workspaces_turn (workspace_id, run_id, purpose, labels, conflicting_labels, granted, waits_for)
        values (workspace, run, for_what, own_labels, conflicts, is_granted, obstacle);
    else
        update workspaces_turn set labels = own_labels, conflicting_labels = conflicts, granted = granted or is_granted, waits_for = obstacle
        where id = place returning granted into is_granted;
        update workspaces_turn set waits_for = null where id > place and waits_for = place;
    end if;
    return is_granted;
end $$;
