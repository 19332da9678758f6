-- The conversion rule's functions. conversions.py says which of them a column needs.
--
-- They are overloaded, so PostgreSQL chooses by a value's type while it parses the statement. For a type that needs
-- no check it finds a function that returns its argument, and the planner removes the call.

create schema if not exists tierflow;

create or replace function tierflow.unfit(value text, name text, problem text) returns void
language plpgsql stable parallel safe as $$
begin
    raise '% cannot go into the column %: %', quote_literal(left(value, 80)), name, problem using errcode = '22000';
end $$;

-- Returns whether an ISO 8601 date or time has an offset. Other formats are refused, as PostgreSQL would guess.
create or replace function tierflow.has_offset(value text, name text) returns boolean
language plpgsql stable parallel safe as $$
begin
    -- The common formats are recognised without the patterns, which are several times slower.
    if translate(value, '123456789T', '000000000 ') in ('0000-00-00', '00000000', '0000-00-00 00:00:00') then
        return false;
    elsif value ~* '^\s*(-?infinity|([0-9]{4,}-[0-9][0-9]-[0-9][0-9]|[0-9]{8})([ T]([0-9][0-9]?:[0-9][0-9](:[0-9][0-9](\.[0-9]+)?)?|[0-9]{4}|[0-9]{6}))?( BC)?)\s*$' then
        return false;
    elsif value !~* '^\s*([0-9]{4,}-[0-9][0-9]-[0-9][0-9]|[0-9]{8})[ T]([0-9][0-9]?:[0-9][0-9](:[0-9][0-9](\.[0-9]+)?)?|[0-9]{4}|[0-9]{6}) ?(Z|UTC|[-+][0-9][0-9](:?[0-9][0-9]){0,2})( BC)?\s*$' then
        perform tierflow.unfit(value, name, 'it is not an ISO date or time. Write it like 2026-03-31 or '
            '2026-03-31 14:05:00, or convert it with to_date and its format.');
    end if;
    return true;
end $$;

-- The session's time zone is the workspace's.
create or replace function tierflow.local_time(value text, name text) returns timestamp
language plpgsql stable strict parallel safe as $$
begin
    return case when tierflow.has_offset(value, name) then value::timestamptz::timestamp else value::timestamp end;
end $$;

create or replace function tierflow.instant(value text, name text) returns timestamptz
language plpgsql stable strict parallel safe as $$
begin
    return case when tierflow.has_offset(value, name) is not null then value::timestamptz end;
end $$;

create or replace function tierflow.number(value text, name text) returns numeric
language plpgsql stable strict parallel safe as $$
begin
    if value !~ '^\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*$' then
        perform tierflow.unfit(value, name, 'it is not a number. Write it like -1234.5, or use NULL for no value.');
    end if;
    return value::numeric;
end $$;

create or replace function tierflow.truth(value text, name text) returns boolean
language plpgsql stable strict parallel safe as $$
begin
    if value !~* '^\s*(t|true|y|yes|on|1|f|false|n|no|off|0)\s*$' then
        perform tierflow.unfit(value, name, 'it is neither true nor false. Use a comparison, such as n <> 0.');
    end if;
    return value::boolean;
end $$;

-- A key that was rounded or truncated could be the key of another row.
create or replace function tierflow.unrounded(value numeric, name text, places integer) returns numeric
language plpgsql stable strict parallel safe as $$
begin
    if value <> round(value, places) then
        perform tierflow.unfit(value::text, name, 'it would be rounded, and the column is part of the key. '
            'Correct the value, or round it yourself.');
    end if;
    return value;
end $$;

create or replace function tierflow.whole_day(value timestamp, name text) returns date
language plpgsql stable strict parallel safe as $$
begin
    if value <> value::date then
        perform tierflow.unfit(value::text, name, 'it would lose its time of day, and the column is part of the key. '
            'Correct the value, or cast it to date yourself.');
    end if;
    return value::date;
end $$;

do $$
declare
    overload record;
begin
    for overload in
        select function, type, result, body from (values
            ('local_time', '{date, timestamp, timestamptz}', null, 'value'),
            ('local_time', '{anyelement}', 'timestamp', 'tierflow.local_time(value::text, name)'),
            ('instant', '{date, timestamp, timestamptz}', null, 'value'),
            ('instant', '{anyelement}', 'timestamptz', 'tierflow.instant(value::text, name)'),
            ('number', '{int2, int4, int8, numeric, float4, float8, money, jsonb, bool}', null, 'value'),
            ('number', '{anyelement}', 'numeric', 'tierflow.number(value::text, name)'),
            ('truth', '{bool, jsonb}', null, 'value'),
            ('truth', '{anyelement}', 'bool', 'tierflow.truth(value::text, name)'),
            ('unrounded', '{int2, int4, int8, bool}', null, 'value'),
            -- A direct cast would round to 15 digits.
            ('unrounded', '{float4, float8}', 'numeric', 'tierflow.unrounded(value::text::numeric, name, places)'),
            ('unrounded', '{money, jsonb}', 'numeric', 'tierflow.unrounded(value::numeric, name, places)'),
            ('whole_day', '{date}', null, 'value'),
            ('whole_day', '{timestamptz}', 'date', 'tierflow.whole_day(value::timestamp, name)')
        ) as overloads(function, types, result, body), unnest(types::text[]) as type
    loop
        execute format(
            'create or replace function tierflow.%I(value %s, name text%s) returns %s language sql stable parallel safe %s',
            overload.function, overload.type,
            case when overload.function = 'unrounded' then ', places integer' end,
            coalesce(overload.result, overload.type),
            -- RETURN is stored parsed, which is faster, but a polymorphic function cannot have it.
            case when overload.type = 'anyelement' then format('as %L', 'select ' || overload.body)
                else 'return ' || overload.body end
        );
    end loop;
end $$;

-- Plans a statement without running it. Its literals were replaced by placeholders that are not valid dates.
-- `complaints` maps each placeholder to the error to raise if PostgreSQL tries to parse it as a date.
create or replace function tierflow.probe_literals(statement text, complaints jsonb) returns void language plpgsql as $$
declare
    complaint text;
begin
    execute 'explain (costs off) ' || statement;
exception when others then
    select value into complaint from jsonb_each_text(complaints)
    where strpos(sqlerrm, key) > 0 and sqlerrm ~* 'date|timestamp' limit 1;
    if found then
        raise '%', complaint using errcode = '22007';
    end if;
end $$;
