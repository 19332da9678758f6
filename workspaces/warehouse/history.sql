-- Keeping the rows that a change removes and adds, so that the state before it can be built again.
-- A kept row has the weight 1 if it was removed and -1 if it was added. The state before a version is the sum of its
-- kept rows and the state after it. If the whole part was kept, it is the sum of the kept rows alone.

create schema if not exists "tierflow$history";

-- The datasets that keep what activities change too, for a number of days or, with NULL, forever.
create table if not exists tierflow.kept_datasets (schema text, dataset text, days integer, primary key (schema, dataset));

-- The parts whose rows a transaction is keeping. tierflow.record_version moves each row into the part's version.
create unlogged table if not exists "tierflow$history".open_changes (
    xact xid8,
    schema text,
    dataset text,
    typology text,
    id bigint not null,
    kept text not null default 'difference',
    kept_in text,
    kept_rows bigint not null default 0,
    removed bigint not null default 0,
    primary key (xact, schema, dataset, typology)
);

-- Returns the table that keeps rows of the part with its present column types. It is created at first need.
create or replace function tierflow.kept_table(part regclass) returns text language plpgsql as $$
declare
    columns text := (
        select string_agg(format(', c%s %s', place, type), '' order by place) from (
            select row_number() over (order by attnum), format_type(atttypid, atttypmod) from pg_attribute
            where attrelid = coalesce(pg_partition_root(part), part) and attnum > 0 and not attisdropped
        ) as attribute(place, type)
    );
    name text := 'rows_' || left(encode(sha256(convert_to(concat(part::text, columns), 'UTF8')), 'hex'), 32);
begin
    if to_regclass(format('"tierflow$history".%I', name)) is null then
        execute format('create table "tierflow$history".%I (version bigint, weight smallint%s)', name, columns);
        perform tierflow.index_kept_table(name);
    end if;
    return name;
end $$;

create or replace function tierflow.index_kept_table(name text) returns void language plpgsql as $$
begin
    execute format('create index on "tierflow$history".%I using brin (version) with (autosummarize)', name);
end $$;

-- Starts keeping a part's rows in this transaction, unless that has begun. Both layers of a dataset share an id.
create or replace function tierflow.open_change(of_schema text, of_dataset text, of_typology text, version bigint)
returns void language plpgsql as $$
begin
    insert into "tierflow$history".open_changes (xact, schema, dataset, typology, id)
    select pg_current_xact_id(), of_schema, of_dataset, of_typology, coalesce(
        version,
        (select min(id) from "tierflow$history".open_changes where (xact, dataset) = (pg_current_xact_id(), of_dataset)),
        nextval('tierflow.version_ids')
    )
    where not exists (
        select from "tierflow$history".open_changes
        where (xact, schema, dataset, typology) = (pg_current_xact_id(), of_schema, of_dataset, of_typology)
    );
end $$;

-- Keeps all rows of a part whose change is open. What the transaction writes afterwards need not be kept.
create or replace function tierflow.keep_whole(of_schema text, of_dataset text, of_typology text, part regclass)
returns void language plpgsql as $$
declare
    change "tierflow$history".open_changes;
    copied bigint := 0;
begin
    select * into change from "tierflow$history".open_changes
    where (xact, schema, dataset, typology) = (pg_current_xact_id(), of_schema, of_dataset, of_typology)
        and kept <> 'whole';
    if not found then
        return;
    elsif change.kept_in is null and tierflow.stored_size(part) > 32 * 1024 * 1024 then
        -- A new table is filled faster, and dropping it frees its space at once. Autovacuum would block that.
        change.kept_in := format('whole_%s_%s', change.id, part::oid);
        execute format(
            'create table "tierflow$history".%I (version, weight, %s) with (autovacuum_enabled = false) '
            'as select %s::bigint, 1::smallint, * from %s',
            change.kept_in, (
                select string_agg('c' || place, ', ' order by place) from generate_series(1, (
                    select count(*) from pg_attribute where attrelid = part and attnum > 0 and not attisdropped
                )) as place
            ), change.id, part
        );
        get diagnostics copied = row_count;
    elsif tierflow.stored_size(part) > 0 then
        change.kept_in := coalesce(change.kept_in, tierflow.kept_table(part));
        execute format('insert into "tierflow$history".%I select $1, 1, * from %s', change.kept_in, part) using change.id;
        get diagnostics copied = row_count;
    end if;
    update "tierflow$history".open_changes
    set kept = 'whole', kept_in = change.kept_in, kept_rows = kept_rows + copied, removed = removed + copied
    where (xact, schema, dataset, typology) = (change.xact, of_schema, of_dataset, of_typology);
end $$;

create or replace function tierflow.typology_in(bound pg_node_tree) returns text language sql
return coalesce(replace(substring(pg_get_expr(bound, 0) from '^FOR VALUES IN \(''(.*)''\)$'), '''''', ''''), '');

-- Returns whether a statement of this transaction has begun to write the part.
create or replace function tierflow.is_writing(part regclass) returns boolean language plpgsql as $$
begin
    return exists (
        select from pg_lock_status() where pid = pg_backend_pid() and relation = part and mode = 'RowExclusiveLock'
    );
end $$;

-- Keeps a part whole before DELETE empties it, if its dataset keeps history. As a difference, the old and the new rows
-- would both be kept, and every earlier state would have to add up the rows of all later refills.
create or replace function tierflow.keep_before_emptying(part regclass) returns void language plpgsql
security definer set search_path = pg_catalog, pg_temp set standard_conforming_strings = on as $$
declare
    kept record;
begin
    select schema, dataset, tierflow.typology_in(own.relpartbound) as typology into kept
    from pg_class own, pg_class root, pg_namespace space, tierflow.kept_datasets
    where own.oid = part and root.oid = coalesce(pg_partition_root(part), part) and space.oid = own.relnamespace
        and (schema, dataset) = (space.nspname::text collate "default", root.relname::text collate "default");
    if not found then
        return;
    end if;
    -- A statement that is still running may have written rows that its trigger has not yet seen.
    if has_table_privilege(session_user, part, 'delete') and not (tierflow.has_typologies(part) or tierflow.is_writing(part)) then
        -- This lock shows tierflow.verify the call.
        execute format('lock table %s in row exclusive mode', part);
        perform tierflow.open_change(kept.schema, kept.dataset, kept.typology, null);
        perform tierflow.keep_whole(kept.schema, kept.dataset, kept.typology, part);
    end if;
end $$;

-- The action of the history triggers. It depends on no setting, so an analyst's SQL cannot switch it off.
create or replace function tierflow.keep_rows() returns trigger language plpgsql
security definer set search_path = pg_catalog, pg_temp set jit = off set standard_conforming_strings = on as $$
declare
    root regclass := coalesce(pg_partition_root(tg_relid), tg_relid);
    code text := (select relname from pg_class where oid = root);
    is_kept boolean := exists (select from tierflow.kept_datasets where (schema, dataset) = (tg_table_schema, code));
    is_parent boolean := tierflow.has_typologies(tg_relid);
    part record;
    change "tierflow$history".open_changes;
    source text;
    copied bigint;
begin
    -- TRUNCATE fires the trigger of each typology too.
    if is_parent and tg_op = 'TRUNCATE' then
        return null;
    end if;
    for part in
        select oid::regclass as name, tierflow.typology_in(relpartbound) as typology
        from pg_class where oid = any(
            case when is_parent then array(select inhrelid from pg_inherits where inhparent = root) else array[tg_relid] end
        )
    loop
        -- A statement on the parent must not touch the parts that others are writing.
        continue when is_parent and not tierflow.is_writing(part.name);
        if is_kept then
            perform tierflow.open_change(tg_table_schema, code, part.typology, null);
        end if;
        -- A table without pages has had no row in this transaction, so none is missed that a statement is still writing.
        if tg_op = 'TRUNCATE' or tierflow.stored_size(part.name) = 0 then
            perform tierflow.keep_whole(tg_table_schema, code, part.typology, part.name);
        end if;
        select * into change from "tierflow$history".open_changes
        where (xact, schema, dataset, typology) = (pg_current_xact_id(), tg_table_schema, code, part.typology)
            and kept <> 'whole';
        continue when not found;
        change.kept_in := coalesce(change.kept_in, tierflow.kept_table(part.name));
        foreach source in array case tg_op
            when 'INSERT' then '{tierflow_new}' when 'DELETE' then '{tierflow_old}' else '{tierflow_old,tierflow_new}'
        end::text[] loop
            execute format(
                'insert into "tierflow$history".%I select $1, %s, * from %s %s', change.kept_in,
                case source when 'tierflow_old' then 1 else -1 end, source, case when is_parent then 'where typology = $2' end
            ) using change.id, part.typology;
            get diagnostics copied = row_count;
            update "tierflow$history".open_changes set kept_in = change.kept_in, kept_rows = kept_rows + copied,
                removed = removed + case tg_op when 'DELETE' then copied else 0 end
            where (xact, schema, dataset, typology) = (change.xact, change.schema, change.dataset, change.typology);
        end loop;
    end loop;
    return null;
end $$;

-- Otherwise a login could put the trigger on a temporary table. A trigger fires without this privilege.
revoke all on function tierflow.keep_rows from public;

-- Queries for earlier states. Tierflow writes them, and the login for which one was written may run it.
create unlogged table if not exists tierflow.past_queries (
    token uuid primary key default gen_random_uuid(),
    login text not null,
    source text not null,
    guard text not null,
    query text not null,
    made_at timestamptz not null default now()
);

-- The planner may expect one kept row where there are a million, and a nested loop over those would never end.
create or replace function tierflow.past_rows(wanted uuid) returns setof record language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_nestloop = off set jit = off as $$
declare
    past tierflow.past_queries;
    is_right boolean;
begin
    select * into past from tierflow.past_queries where token = wanted and login = session_user;
    if not found then
        raise 'This query for an earlier state has expired. Ask for that state again';
    end if;
    execute 'select ' || past.guard into is_right;
    if is_right then
        return query execute past.query;
        -- Versions are only added and kept rows only removed, so the guard also held between its two tests.
        execute 'select ' || past.guard into is_right;
    end if;
    if not is_right then
        raise '% changed while its earlier state was read. Try again', past.source;
    end if;
end $$;
