-- What Tierflow records to keep one query from harming others. No login has any right on these tables.

-- The backends that the disk guard has ended, with the message for whoever ran the query.
create unlogged table if not exists tierflow.stopped_queries (
    pid int not null,
    message text not null,
    stopped_at timestamptz not null default now()
);

-- The crashes of PostgreSQL that began in the backend of a step. All attempts of a step have the same name.
create table if not exists tierflow.crashes (
    step_name text not null,
    crashed_at timestamptz not null default now()
);

-- PostgreSQL's error for a row that is too big does not say which row it is. This reports each row that may be too big
-- just before it is stored. Messages of the level INFO always reach the client.
create or replace function tierflow.report_large_row() returns trigger language plpgsql as $$
begin
    raise info using errcode = 'TF010', message = (
        select string_agg(format('%s = %s', key, coalesce(left(value, 40), 'NULL')), ', ')
        from (select * from json_each_text(row_to_json(new)) limit 5) as first_columns
    );
    return new;
end $$;

-- A value takes at most 24 bytes of its row, as larger ones are stored elsewhere, so narrower tables need no trigger.
create or replace function tierflow.report_large_rows_of(target regclass) returns void language plpgsql as $$
begin
    if (select relnatts > 300 from pg_class where oid = target)
        and not exists (select from pg_trigger where tgrelid = target and tgname = 'large_row')
    then
        execute format(
            'create trigger large_row before insert or update on %s for each row when (pg_column_size(new.*) > 8160)'
            ' execute function tierflow.report_large_row()', target
        );
    end if;
end $$;

select tierflow.report_large_rows_of(oid) from pg_class
where relkind in ('r', 'p') and not relispartition and relpersistence = 'p' and pg_get_userbyid(relowner) = current_user
    and oid >= 16384;
