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
declare
    target regclass;
    definition text := 'create or replace trigger %I %s on %s %s for each statement '
        'when (current_setting(''tierflow.slice'', true) <> '''') execute function tierflow.check_slice()';
begin
    foreach target in array tables loop
        continue when exists (select from pg_trigger where tgrelid = target and tgname = 'slice_insert');
        execute format(definition, 'slice_insert', 'after insert', target, 'referencing new table as tierflow_new');
        execute format(definition, 'slice_delete', 'after delete', target, 'referencing old table as tierflow_old');
        execute format(
            definition, 'slice_update', 'after update', target,
            'referencing old table as tierflow_old new table as tierflow_new'
        );
        execute format(definition, 'slice_truncate', 'before truncate', target, '');
    end loop;
end $$;
