-- The queue of turns. Whoever changes it holds the advisory lock (1, 0), so that ids follow the order of commits.

-- Returns the last turn before `place` that has one of the conflicting labels. Only workspaces that share datasets can
-- conflict, so another workspace's long queue costs nothing.
create function tierflow.blocking_turn(workspace bigint, place bigint, conflicts text[])
returns bigint language plpgsql stable :index_plans as $$
begin
    return (
        select max(last.id) from (
            select workspace as id union select guest_id from workspaces_share where workspace_id = workspace
            union select workspace_id from workspaces_share where guest_id = workspace
        ) as related, lateral (
            select id from workspaces_turn where workspace_id = related.id and id < place and case
                -- && compares every pair, which is too slow for two runs with thousands of datasets.
                when cardinality(conflicts) < 100 then labels && conflicts
                else exists (select unnest(labels) intersect select unnest(conflicts))
            end order by id desc limit 1
        ) as last
    );
end $$;

-- Grants every turn that no longer conflicts with an earlier one, and notifies its owner.
create function tierflow.admit() returns void language plpgsql :index_plans as $$
declare
    turn record;
    blocker bigint;
begin
    -- A holder other than a run keeps an advisory lock on its turn's id, so its death is detected at once.
    delete from workspaces_turn where run_id is null and id not in (
        select classid::bigint << 32 | objid::bigint from pg_locks
        where locktype = 'advisory' and objsubid = 1 and database = (
            select oid from pg_database where datname = current_database()
        )
    );
    -- A turn is checked again only when the last turn that blocked it has gone, which a foreign key records.
    for turn in
        select id, workspace_id, run_id, conflicting_labels from workspaces_turn
        where not granted and waits_for is null order by id
    loop
        blocker := tierflow.blocking_turn(turn.workspace_id, turn.id, turn.conflicting_labels);
        update workspaces_turn set granted = blocker is null, waits_for = blocker where id = turn.id;
        if blocker is null and turn.run_id is null then
            perform pg_notify(:granted_channel, '');
        elsif blocker is null then
            perform pg_notify(:wake_channel, turn.run_id::text);
        end if;
    end loop;
end $$;

-- Adds a run to the queue, or narrows the turn that it already has. Call tierflow.admit afterwards.
create function tierflow.take_turn(run bigint, workspace bigint, own_purpose text, own_labels text[], conflicts text[])
returns boolean language plpgsql :index_plans as $$
declare
    place bigint := (select id from workspaces_turn where run_id = run);
    blocker bigint := tierflow.blocking_turn(workspace, coalesce(place, 9223372036854775807), conflicts);
    is_granted boolean := blocker is null;
begin
    if place is null then
        insert into workspaces_turn (workspace_id, run_id, purpose, labels, conflicting_labels, granted, waits_for)
        values (workspace, run, own_purpose, own_labels, conflicts, is_granted, blocker);
    else
        update workspaces_turn set labels = own_labels, conflicting_labels = conflicts, granted = granted or is_granted, waits_for = blocker
        where id = place returning granted into is_granted;
        update workspaces_turn set waits_for = null where waits_for = place;
    end if;
    return is_granted;
end $$;
