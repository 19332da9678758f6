-- Column rules bind every writer. Triggers note the values that a transaction writes or removes, and these are judged
-- when it commits. So one statement may break a rule that a later one restores, and no other row is read.

create schema if not exists tierflow;

-- See column_rules.py. A rule has a `test` for the row `r` that is true if it is broken, or else a parent.
create table if not exists tierflow.column_rules (
    id bigint generated always as identity primary key,
    schema text not null, dataset text not null, column_name text not null, wording text not null, test text,
    child text not null, parent_dataset text, parent text, parent_column text, value_type text, shape text not null
);
create index if not exists column_rules_by_schema on tierflow.column_rules (schema);

-- A transaction deletes its rows of these two tables before it commits, so it never sees another's.
create unlogged table if not exists tierflow.rule_values (rule_id bigint, value text, weight bigint);
create unlogged table if not exists tierflow.pending_rules ();

-- Its argument, if it has one, is the dataset's code. Values are noted as text, so its settings are fixed.
create or replace function tierflow.note_rule_values() returns trigger language plpgsql security definer
set search_path = pg_catalog, pg_temp set jit = off set datestyle = 'ISO,YMD' set extra_float_digits = 1
set standard_conforming_strings = on as $$
declare
    code text := coalesce(tg_argv[0], (select relname from pg_class where oid = coalesce(pg_partition_root(tg_relid), tg_relid)));
    -- A change of columns updates the rules only at its end, and then reads all rows.
    columns text[] := array(select attname from pg_attribute where attrelid = tg_relid and not attisdropped);
    added text := case when tg_op in ('INSERT', 'UPDATE') then 'tierflow_new' end;
    removed text := case when tg_op in ('DELETE', 'UPDATE') then 'tierflow_old' when tg_op = 'TRUNCATE'
        -- TRUNCATE fires the trigger of each typology too.
        then case when tierflow.has_typologies(tg_relid) then 'only ' else '' end || tg_relid::regclass::text end;
    broken constant text := 'select r.%1$I::text, %4$s * count(*) from %2$s as r where %3$s group by r.%1$I';
    only_in constant text := 'select v::text, 0 from (select distinct %1$I from %2$s%3$s) as found(v) where v is not null';
    but_not constant text := ' except select %I from %s';
    rule tierflow.column_rules;
    queries text[];
    query text;
    noted bigint;
begin
    for rule in select * from tierflow.column_rules where schema = tg_table_schema and code in (dataset, parent_dataset) loop
        queries := '{}';
        if rule.dataset = code and rule.column_name = any(columns) then
            if added is not null and rule.test is not null then
                queries := queries || format(broken, rule.column_name, added, rule.test, 1);
            elsif added is not null then
                queries := queries || format(only_in, rule.column_name, added,
                    case when tg_op = 'UPDATE' then format(but_not, rule.column_name, removed) end);
            end if;
            -- Only this transaction can have written a row that breaks the rule.
            if removed is not null and rule.test is not null and exists (select from tierflow.rule_values where rule_id = rule.id) then
                queries := queries || format(broken, rule.column_name, removed, rule.test, -1);
            end if;
        end if;
        if rule.parent_dataset = code and rule.parent_column = any(columns) and removed is not null then
            queries := queries || format(only_in, rule.parent_column, removed,
                case when tg_op = 'UPDATE' then format(but_not, rule.parent_column, added) end);
        end if;
        foreach query in array queries loop
            execute format('insert into tierflow.rule_values select $1, * from (%s) as noted', query) using rule.id;
            get diagnostics noted = row_count;
            if noted > 0 and not exists (select from tierflow.pending_rules) then
                -- Earlier statements may have made all constraints immediate.
                set constraints tierflow.check_column_rules deferred;
                insert into tierflow.pending_rules default values;
            end if;
        end loop;
    end loop;
    return null;
end $$;

-- Fails if a query finds values, each with its number of rows, that break the rule.
create or replace function tierflow.refuse_breaking(rule tierflow.column_rules, query text, remedy text) returns void
language plpgsql as $$
declare
    total numeric;
    examples text[];
begin
    execute format(
        'select sum(size), array_agg(quote_literal(left(value, 100)) order by number) filter (where number <= 5 and value is not null) '
        'from (select *, row_number() over (order by size desc, value) as number from (%s) as found(value, size)) as found', query
    ) into total, examples;
    if total > 0 then
        -- Like a row lock's refusal, this one comes at the commit, and has that error code.
        raise 'The column % of % %. % would break this rule, so nothing was changed.',
            rule.column_name, rule.dataset, rule.wording,
            to_char(total, 'FM999,999,999,999') || case total when 1 then ' row' else ' rows' end
        using errcode = 'TF003', hint = remedy,
            detail = coalesce('The values include ' || array_to_string(examples, ', ') || '.', 'The value is missing.');
    end if;
end $$;

create or replace function tierflow.check_column_rules() returns trigger language plpgsql security definer
set search_path = pg_catalog, pg_temp set jit = off set datestyle = 'ISO,YMD' set extra_float_digits = 1 as $$
declare
    rule tierflow.column_rules;
    missing text;
    is_missing boolean;
begin
    delete from tierflow.pending_rules;
    for rule in select * from tierflow.column_rules where id in (select rule_id from tierflow.rule_values) order by id loop
        if rule.test is not null then
            perform tierflow.refuse_breaking(rule, format(
                'select value, sum(weight) from tierflow.rule_values where rule_id = %s group by 1 having sum(weight) > 0', rule.id
            ), 'Correct the values, or change the rule.');
            continue;
        end if;
        -- Each block ends in a rollback, which releases its locks. Otherwise tierflow.verify would take them for the
        -- activity's own reads. The first waits for a parent that is being refilled, before its writer must wait too.
        begin
            execute format('lock table %s in access share mode', rule.parent);
            raise sqlstate 'TF009';
        exception when sqlstate 'TF009' then null;
        end;
        -- The writers of both datasets commit one after the other, so each sees what the other has done.
        perform from tierflow.column_rules where id = rule.id for no key update;
        begin
            -- The offset makes PostgreSQL look each value up, however it estimates their number.
            missing := format(
                'select v from (select distinct value::%s from tierflow.rule_values where rule_id = %s) as noted(v) '
                'where not exists (select from %s as p where p.%I = noted.v offset 0)',
                rule.value_type, rule.id, rule.parent, rule.parent_column
            );
            execute format('select exists (%s)', missing) into is_missing;
            if is_missing then
                perform tierflow.refuse_breaking(rule, format(
                    'select v::text, size from (%s) as missing, lateral (select count(*) from %s as c where c.%I = missing.v) '
                    'as found(size) where size > 0', missing, rule.child, rule.column_name
                ), format('Add or keep these values in %s, or correct the rows of %s first.', rule.parent_dataset, rule.dataset));
            end if;
            raise sqlstate 'TF009';
        exception when sqlstate 'TF009' then null;
        end;
    end loop;
    delete from tierflow.rule_values;
    return null;
end $$;

-- Otherwise a login could put them on a temporary table. A trigger fires without this privilege.
revoke all on function tierflow.note_rule_values, tierflow.check_column_rules, tierflow.refuse_breaking from public;

do $$
begin
    if not exists (select from pg_trigger where tgrelid = 'tierflow.pending_rules'::regclass) then
        create constraint trigger check_column_rules after insert on tierflow.pending_rules
        deferrable initially deferred for each row execute function tierflow.check_column_rules();
    end if;
end $$;
