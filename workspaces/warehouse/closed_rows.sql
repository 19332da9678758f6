-- Row locks bind every writer. Triggers note each closed row that a transaction removes or adds, and the transaction
-- can commit only if these cancel out. No login has a privilege on these tables, and nothing here reads a setting.

create schema if not exists tierflow;

-- For each table that has closed rows, the query that finds them among `tierflow_rows`. See closed_rows.py.
create table if not exists tierflow.closing_queries (schema text, dataset text, query text not null, primary key (schema, dataset));

-- A transaction deletes its rows of these two tables before it commits, so it never sees another's.
create unlogged table if not exists tierflow.closed_writes (target text, lock text, content text collate "C", weight smallint);
create unlogged table if not exists tierflow.pending_checks ();

-- Rows are compared as text, so the settings that shape that text are fixed.
create or replace function tierflow.note_closed_rows() returns trigger language plpgsql security definer
set search_path = pg_catalog, pg_temp set jit = off set timezone = 'UTC' set datestyle = 'ISO,YMD'
set extra_float_digits = 1 set standard_conforming_strings = on as $$
declare
    code text := (select relname from pg_class where oid = coalesce(pg_partition_root(tg_relid), tg_relid));
    closing text := (select query from tierflow.closing_queries where (schema, dataset) = (tg_table_schema, code));
    source text;
    noted bigint;
begin
    if closing is null then
        return null;
    end if;
    foreach source in array case tg_op
        when 'INSERT' then array['tierflow_new'] when 'DELETE' then array['tierflow_old']
        when 'UPDATE' then array['tierflow_old', 'tierflow_new']
        -- TRUNCATE fires the trigger of each typology too.
        else array[case when tierflow.has_typologies(tg_relid) then 'only ' else '' end || tg_relid::regclass::text]
    end loop
        execute format(
            'with tierflow_rows as not materialized (select * from %s) '
            'insert into tierflow.closed_writes select $1, *, $2 from (%s) as closed', source, closing
        ) using tg_table_schema || '.' || code, case source when 'tierflow_new' then 1 else -1 end;
        get diagnostics noted = row_count;
        if noted > 0 and not exists (select from tierflow.pending_checks) then
            -- Earlier statements may have made all constraints immediate.
            set constraints tierflow.check_closed_rows deferred;
            insert into tierflow.pending_checks default values;
        end if;
    end loop;
    return null;
end $$;

create or replace function tierflow.check_closed_rows() returns trigger language plpgsql security definer
set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    change record;
begin
    delete from tierflow.pending_checks;
    with noted as (delete from tierflow.closed_writes returning *),
    net as (select target, lock, content, sum(weight) from noted group by 1, 2, 3 having sum(weight) <> 0)
    select target, (array_agg(distinct lock))[:5] as locks,
        left(min(content) filter (where sum < 0), 300) as removed, left(min(content) filter (where sum > 0), 300) as added
    into change from net group by target order by target limit 1;
    if found then
        raise 'This would change rows of % that are closed by the % %, so nothing was changed.',
            change.target, case cardinality(change.locks) when 1 then 'lock' else 'locks' end,
            array_to_string(change.locks, ', ')
        using errcode = 'TF003', hint = 'Leave those rows as they are, or ask a workspace admin to reopen them.',
            detail = format('For example, it would %s.', concat_ws(
                ' and ', 'remove (' || change.removed || ')', 'add (' || change.added || ')'
            ));
    end if;
    return null;
end $$;

-- Otherwise a login could put them on a temporary table. A trigger fires without this privilege.
revoke all on function tierflow.note_closed_rows, tierflow.check_closed_rows from public;

do $$
begin
    if not exists (select from pg_trigger where tgrelid = 'tierflow.pending_checks'::regclass) then
        create constraint trigger check_closed_rows after insert on tierflow.pending_checks
        deferrable initially deferred for each row execute function tierflow.check_closed_rows();
    end if;
end $$;
