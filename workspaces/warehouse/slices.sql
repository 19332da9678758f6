-- A slice restricts every write of an activity, from any code: triggers compare the written rows with the slice.
-- The slice is in the setting tierflow.slice, as the end of a query: AS "dataset" WHERE (condition) IS NOT TRUE.

-- The function is stable, so a slice that reads its own dataset sees the rows as they were before the statement.
create or replace function tierflow.check_slice() returns trigger language plpgsql stable as $$
declare
    outside text := current_setting('tierflow.slice');
    rows_outside text := 'select row(q.*)::text from (select * from %s %s) as q';
    query text;
    offender text;
begin
    if tg_op = 'UPDATE' then
        -- A row that is written again with the same values has not changed.
        query := format(
            '(%1$s except all %2$s) union all (%2$s except all %1$s)',
            format(rows_outside, 'tierflow_old', outside), format(rows_outside, 'tierflow_new', outside)
        );
    else
        query := format(
            rows_outside,
            case tg_op when 'INSERT' then 'tierflow_new' when 'DELETE' then 'tierflow_old' else tg_relid::regclass::text end,
            outside
        );
    end if;
    execute query || ' limit 1' into offender;
    if offender is not null then
        raise 'This row lies outside the slice: %', left(offender, 500) using hint = format(
            'An activity may %s only rows that are inside its slice, before and after the change.',
            case tg_op when 'INSERT' then 'add' when 'UPDATE' then 'change' else 'remove' end
        );
    end if;
    return null;
end $$;

-- Collecting the written rows costs time, so only tables that a sliced activity writes get the triggers.
-- The timeout is longer than deadlock_timeout, after which autovacuum releases its lock.
create or replace function tierflow.add_slice_triggers(tables regclass[]) returns void language plpgsql
set lock_timeout = '1500ms' as $$
begin
    perform tierflow.add_write_triggers(
        target, 'slice', 'tierflow.check_slice()', 'current_setting(''tierflow.slice'', true) <> '''''
    ) from unnest(tables) as target;
end $$;
