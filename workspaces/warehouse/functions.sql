-- These functions run with the rights of whoever calls them. Analysts' SQL reaches them as a parameter, so it
-- cannot end its transaction, and other connections of its login cannot read it in pg_stat_activity.

create schema if not exists tierflow;
grant usage on schema tierflow to public;

-- The proof that an attempt committed. A row with no content means that the attempt will never commit.
create table if not exists tierflow.receipts (
    token uuid primary key,
    content text,
    written_at timestamptz not null default now()
);
revoke all on tierflow.receipts from public;

create or replace function public.setv(name text, value anycompatible) returns text language plpgsql as $$
begin
    if name is null then
        raise 'setv needs the name of an output, and got NULL.';
    elsif octet_length(value::text) > 65536 then
        raise 'The value for the output % has % bytes. The limit is 64 KiB.', name, octet_length(value::text);
    end if;
    perform set_config('tierflow.outputs', (tierflow.outputs() || jsonb_build_object(name, value::text))::text, true);
    return value::text;
end $$;

create or replace function tierflow.outputs() returns jsonb language sql
return coalesce(nullif(current_setting('tierflow.outputs', true), ''), '{}')::jsonb;

create or replace function tierflow.refuse(message text) returns boolean language plpgsql as $$
begin
    raise '%', message;
end $$;

-- Logins may not call pg_relation_size, because it works on any workspace's tables.
create or replace function tierflow.size(target regclass) returns bigint language plpgsql
security definer set search_path = pg_catalog, pg_temp as $$
begin
    return case when has_table_privilege(session_user, target, 'select') then tierflow.stored_size(target) end;
end $$;

-- TRUNCATE is much faster for a large table, but it blocks readers, so it never waits for one.
-- Returns the number of rows removed, or NULL after truncating.
create or replace function tierflow.empty(target regclass) returns bigint language plpgsql as $$
declare
    removed bigint;
begin
    if tierflow.size(target) > 32 * 1024 * 1024 then
        begin
            execute format('lock table %s nowait', target);
            execute format('truncate %s', target);
            return null;
        exception when lock_not_available then null;
        end;
    end if;
    perform tierflow.keep_before_emptying(target);
    execute format('delete from %s', target);
    get diagnostics removed = row_count;
    return removed;
end $$;

-- INSERT ... SELECT gets no parallel plan, but CREATE TABLE AS does. The planner chooses one only where that
-- saves more than transferring the rows costs, and in that case a temporary table is worthwhile too.
create or replace function tierflow.gets_parallel_plan(sources jsonb, query text) returns boolean language plpgsql as $$
declare
    plan jsonb;
begin
    if exists (
        select from jsonb_array_elements_text(sources) as source, to_regclass(source) as dataset
        where tierflow.size(dataset) > 8 * 1024 * 1024
    ) then
        execute 'explain (format json) ' || query into plan;
    end if;
    return coalesce(plan @? '$.**."Workers Planned"', false);
end $$;

-- Runs statements in order and returns the number of rows that each one affected. A statement that starts with the
-- "counts" comment returns its own count.
create or replace function tierflow.perform(statements jsonb) returns bigint[] language plpgsql as $$
declare
    counts bigint[] := '{}';
    touched bigint;
    item jsonb;
    statement text;
    is_staged boolean;
begin
    for i in 0 .. jsonb_array_length(statements) - 1 loop
        item := statements -> i;
        is_staged := false;
        if jsonb_typeof(item) = 'string' then
            statement := item #>> '{}';
        elsif tierflow.gets_parallel_plan(item -> 'sources', item ->> 'query') then
            execute 'create temp table tierflow_staged as ' || (item ->> 'query');
            statement := item ->> 'staged';
            is_staged := true;
        else
            statement := item ->> 'direct';
        end if;
        if starts_with(statement, '/*counts') then
            execute statement into touched;
        else
            execute statement;
            get diagnostics touched = row_count;
        end if;
        if is_staged then
            drop table pg_temp.tierflow_staged;
        end if;
        counts := array_append(counts, touched);
    end loop;
    return counts;
end $$;

-- Returns the first value of a read-only query. Unlike a cursor, this can get a parallel plan.
create or replace function tierflow.value(query text) returns text language plpgsql as $$
declare
    result text;
begin
    begin
        set local transaction_read_only = on;
        execute query into result;
    -- The handler makes this block a subtransaction. Its end lifts read-only mode and keeps the locks.
    exception when sqlstate 'TF000' then raise;
    end;
    return result;
end $$;

create or replace function tierflow.open(name text, query text) returns void language plpgsql as $$
declare
    portal refcursor := name;
begin
    open portal no scroll for execute query;
end $$;

-- Removes everything that could run later, in this transaction or the next, and then compares the tables
-- that the transaction has locked with those that it may read and write.
create or replace function tierflow.verify(readable jsonb, writable jsonb) returns void language plpgsql as $$
declare
    undeclared record;
begin
    execute 'set constraints all immediate; close all; discard temp; deallocate all; unlisten *; reset all';
    perform pg_advisory_unlock_all();
    select t.name, l.writes into undeclared
    from (
        select relation, mode not in ('AccessShareLock', 'RowShareLock') as writes
        from pg_lock_status() where pid = pg_backend_pid() and locktype = 'relation' and (
            relation >= 16384 or mode = 'RowExclusiveLock' and relation in (
                'pg_authid'::regclass, 'pg_db_role_setting'::regclass, 'pg_default_acl'::regclass,
                'pg_largeobject'::regclass
            )
        )
    ) l, lateral (
        select (pg_identify_object_as_address('pg_class'::regclass, c.oid, 0)).object_names as name,
            case when c.relispartition then
                (pg_identify_object_as_address('pg_class'::regclass, pg_partition_root(c.oid), 0)).object_names
            end as root
        from pg_class c where c.oid = l.relation and c.relkind in ('r', 'p') offset 0
    ) t
    where not writable ? array_to_string(t.name, '.')
        -- A statement reaches the partitions of a part only through that part, which is checked.
        and t.name[1] <> 'tierflow$partitions'
        -- Logins reach Tierflow's other tables only through functions that may be called at any time.
        and (t.name[1] not in ('tierflow', 'tierflow$history') or l.writes and t.name[2] in ('receipts', 'results', 'versions'))
        and (l.writes or not readable ?| array[array_to_string(coalesce(t.root, t.name), '.'), coalesce(t.root[1], t.name[1]) || '.*'])
    order by l.writes desc, t.name desc limit 1;
    if found then
        raise 'unclaimed table' using errcode = case when undeclared.writes then 'TF002' else 'TF001' end,
            schema = undeclared.name[1], table = undeclared.name[2];
    end if;
end $$;

-- Ends an activity: runs its last statements and its reporting step, verifies after each, and writes the versions and
-- the receipt. The job has the target's write counts if earlier statements have run.
create or replace function tierflow.end_activity(job jsonb) returns text language plpgsql as $$
declare
    before bigint[] := coalesce((job ->> 'before')::bigint[], tierflow.write_counts((job ->> 'part')::regclass));
    copy_before bigint[];
    counts bigint[] := tierflow.perform(job -> 'statements');
    outputs jsonb := tierflow.outputs();
    result text;
begin
    if outputs <> '{}' then
        -- A script can set the setting itself, so its content cannot be trusted.
        outputs := (select jsonb_object_agg(key, left(value, 65536)) from jsonb_each_text(outputs));
    end if;
    perform tierflow.verify(job -> 'readable', job -> 'writable');
    if job ? 'reporting' then
        copy_before := tierflow.write_counts((job ->> 'copy')::regclass);
        counts := array_cat(counts, tierflow.perform(job -> 'reporting'));
        perform tierflow.verify(job -> 'readable', (job -> 'writable') || (job -> 'published'));
    end if;
    result := json_build_object(
        'counts', counts, 'outputs', outputs, 'versions', tierflow.record_activity(job, before, copy_before)
    )::text;
    insert into tierflow.receipts (token, content) values ((job ->> 'token')::uuid, result || E'\n' || (job ->> 'draft'));
    return result;
end $$;

-- Makes `action` see every write of the table, with the rows in tierflow_old and tierflow_new. Collecting them costs
-- time, so only tables that need the triggers get them.
create or replace function tierflow.add_write_triggers(target regclass, name text, action text, condition text default 'true')
returns void language plpgsql as $$
declare
    event record;
begin
    if exists (select from pg_trigger where tgrelid = target and tgname = name || '_insert') then
        return;
    end if;
    for event in select * from (values
        ('insert', 'after', 'referencing new table as tierflow_new'),
        ('delete', 'after', 'referencing old table as tierflow_old'),
        ('update', 'after', 'referencing old table as tierflow_old new table as tierflow_new'),
        ('truncate', 'before', '')
    ) as events(verb, timing, rows) loop
        execute format(
            'create or replace trigger %I %s %s on %s %s for each statement when (%s) execute function %s',
            name || '_' || event.verb, event.timing, event.verb, target, event.rows, condition, action
        );
    end loop;
end $$;
