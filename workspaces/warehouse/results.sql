-- The last successful result of each activity that could be reused. See docs/reuse.md.
-- No login has a privilege on the table. The fingerprint is keyed with the secret key and a receipt's token is random,
-- so analysts' SQL can neither read nor write a result through the two definer functions.

create table if not exists tierflow.results (
    activity text primary key,
    fingerprint text not null,
    run bigint not null,
    -- The parts that it read and wrote, each as [schema, dataset, typology, whether the table must exist].
    parts jsonb not null,
    state text not null,
    receipt text not null
) with (fillfactor = 70);

-- Describes the parts as they are now: tables, columns, keys and versions. A typology of * means all of them.
-- Returns NULL if one of them is not a dataset that the caller may read.
create or replace function tierflow.state_of(parts jsonb) returns text language plpgsql stable as $$
declare
    state text := current_setting('server_version_num');
    part jsonb;
    relation regclass;
    versions jsonb;
begin
    for i in 0 .. jsonb_array_length(parts) - 1 loop
        part := parts -> i;
        relation := to_regclass(format('%I.%I', part ->> 0, part ->> 1));
        continue when relation is null and not (part -> 3)::boolean;
        versions := tierflow.current_versions(part ->> 0, part ->> 1);
        -- A view counts by its query. The datasets that it reads are among the parts.
        select state || ' ' || case when relkind = 'v' then (
            select obj_description(rule.oid, 'pg_rewrite') from pg_rewrite rule where ev_class = relation
        ) else oid::text end || array(
            select (attname, atttypid, atttypmod)::text from pg_attribute
            where attrelid = relation and attnum > 0 order by attnum
        )::text || array(select indkey::text from pg_index where indrelid = relation and indisunique order by 1)::text
        || array(
            select inhrelid from pg_inherits where inhparent = relation and tierflow.has_typologies(relation) order by 1
        )::text
        || case when part ->> 2 = '*' then versions::text else coalesce(versions ->> (part ->> 2), '') end
        into state from pg_class
        where oid = relation and relkind in ('r', 'p', 'v') and has_table_privilege(session_user, oid, 'select');
    end loop;
    return state;
end $$;

-- Returns the run and the receipt of an earlier run's result, if the activity would only repeat it.
create or replace function tierflow.reusable_result(of_activity text, wanted text, this_run bigint) returns text
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    result tierflow.results;
begin
    select * into result from tierflow.results where activity = of_activity;
    if result.fingerprint = wanted and result.run <> this_run then
        return case when result.state = tierflow.state_of(result.parts) then result.run || ' ' || result.receipt end;
    end if;
    return null;
end $$;

-- Keeps the result of the attempt that has just written its receipt, and passes on what tierflow.end_activity returned.
create or replace function tierflow.keep_result(result jsonb, ended text) returns text
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    parts jsonb := result -> 'parts';
    now_state text := tierflow.state_of(parts);
begin
    -- A cast of text to a date reads the clock if the text is 'today'.
    for i in 0 .. jsonb_array_length(result -> 'cast_columns') - 1 loop
        if (
            select bool_and(atttypid = any('{date, timestamp, timestamptz, integer, bigint, numeric}'::regtype[]))
            from jsonb_array_elements(parts) as part
            join pg_attribute on attrelid = to_regclass(format('%I.%I', part ->> 0, part ->> 1))
            where attname = (result -> 'cast_columns' ->> i)::name
        ) is not true then
            return ended;
        end if;
    end loop;
    insert into tierflow.results
    select result ->> 'activity', result ->> 'fingerprint', (result -> 'run')::bigint, parts, now_state, content
    from tierflow.receipts where token = (result ->> 'token')::uuid and now_state is not null
    on conflict (activity) do update set fingerprint = excluded.fingerprint, run = excluded.run,
        parts = excluded.parts, state = excluded.state, receipt = excluded.receipt;
    return ended;
end $$;
