-- Every commit that changes a part of a dataset records a version, in that same transaction.
-- No login has a privilege on these tables. An activity reaches them through the two definer functions at the end,
-- and tierflow.verify fails one whose own SQL has recorded a version.

create sequence if not exists tierflow.version_ids;

-- One change of a dataset has one id, and a row for each part that it touched. The reporting layer has its own schema.
create table if not exists tierflow.versions (
    id bigint not null,
    schema text not null,
    dataset text not null,
    typology text not null,
    at timestamptz not null default clock_timestamp(),
    kind text not null,
    actor text not null default '',
    run bigint,
    activity text not null default '',
    file text not null default '',
    comment text not null default '',
    added bigint,
    removed bigint,
    changed bigint,
    -- What history.sql has kept: the 'whole' part as it was before, the 'difference', or nothing.
    kept text,
    kept_in text,
    kept_rows bigint not null default 0,
    -- For a change of columns or a drop, the table as it was before.
    old_shape jsonb,
    primary key (schema, dataset, typology, id)
);
create index if not exists versions_of_loads on tierflow.versions (schema, dataset, id) where kind = 'load';

-- Returns the current version of each part, by typology. A dataset without typologies has the key ''.
create or replace function tierflow.current_versions(of_schema text, of_dataset text) returns jsonb
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off as $$
declare
    result jsonb := '{}';
    part record;
begin
    select typology, id into part from tierflow.versions where schema = of_schema and dataset = of_dataset
    order by typology desc, id desc limit 1;
    while found loop
        result := result || jsonb_build_object(part.typology, part.id);
        exit when part.typology = '';
        select typology, id into part from tierflow.versions
        where schema = of_schema and dataset = of_dataset and typology < part.typology
        order by typology desc, id desc limit 1;
    end loop;
    return result;
end $$;

-- Returns PostgreSQL's own counts of the rows added, removed and changed, which see every statement from any code.
-- Only the difference between two calls in one transaction has a meaning. TRUNCATE gives the table a new file.
create or replace function tierflow.write_counts(part regclass) returns bigint[] language plpgsql
security definer set search_path = pg_catalog, pg_temp as $$
begin
    if has_table_privilege(session_user, part, 'insert') is not true then
        return null;
    elsif pg_relation_filenode(part) is not null then
        return array[
            pg_stat_get_xact_tuples_inserted(part), pg_stat_get_xact_tuples_deleted(part),
            pg_stat_get_xact_tuples_updated(part), pg_relation_filenode(part)::bigint
        ];
    end if;
    return (
        select array[
            sum(pg_stat_get_xact_tuples_inserted(leaf)), sum(pg_stat_get_xact_tuples_deleted(leaf)),
            sum(pg_stat_get_xact_tuples_updated(leaf)), sum(pg_relation_filenode(leaf)::bigint)
        ]
        from tierflow.leaves(part) as leaf
    );
end $$;

-- Records a version of the part if it was written since `before` was counted, or if `always` is set. Returns its id.
create or replace function tierflow.record_version(
    version tierflow.versions, part regclass, before bigint[], always boolean
) returns bigint language plpgsql as $$
declare
    after bigint[] := tierflow.write_counts(part);
    is_counted boolean := current_setting('track_counts')::boolean;
    kept record;
begin
    delete from "tierflow$history".open_changes open
    where xact = pg_current_xact_id_if_assigned()
        and (open.schema, open.dataset, open.typology) = (version.schema, version.dataset, version.typology)
    returning * into kept;
    if after = before and is_counted and not always then
        return null;
    end if;
    -- Kept rows carry the id of their open change, so that one must win.
    version.id := coalesce(kept.id, version.id, nextval('tierflow.version_ids'));
    if is_counted and after is not null then
        version.added := greatest(after[1] - before[1], 0);
        version.removed := case when after[4] = before[4] then after[2] - before[2] else kept.removed end;
        version.changed := greatest(after[3] - before[3], 0);
    end if;
    insert into tierflow.versions values (
        version.id, version.schema, version.dataset, version.typology, coalesce(version.at, clock_timestamp()),
        version.kind, coalesce(version.actor, ''), version.run, coalesce(version.activity, ''),
        coalesce(version.file, ''), coalesce(version.comment, ''), version.added, version.removed, version.changed,
        kept.kept, kept.kept_in, coalesce(kept.kept_rows, 0), version.old_shape
    );
    return version.id;
end $$;

-- Returns the versions that an activity has read, and records those that it has written. `before` has the counts of
-- the target's part and of its reporting copy from before they were written. A publication always gets a version.
create or replace function tierflow.record_activity(job jsonb, before bigint[], copy_before bigint[]) returns jsonb
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    version tierflow.versions;
    inputs jsonb := '{}';
    outputs jsonb := '{}';
    names jsonb := job -> 'readable';
    name text;
    source regclass;
begin
    -- This lock shows tierflow.verify every call, even one that records nothing.
    lock table tierflow.versions in row exclusive mode;
    if strpos(names::text, '.*"') > 0 then
        names := names || (
            select coalesce(jsonb_agg(distinct nspname || '.' || split_part(relname, '$', 1)), '[]')
            from pg_lock_status() held, pg_class, pg_namespace space
            where pid = pg_backend_pid() and pg_class.oid = held.relation and space.oid = relnamespace
                and mode = 'AccessShareLock' and relkind in ('r', 'p') and names ? (nspname || '.*')
        );
    end if;
    for i in 0 .. jsonb_array_length(names) - 1 loop
        name := names ->> i;
        source := to_regclass('"' || replace(name, '.', '"."') || '"');
        if has_table_privilege(session_user, source, 'select') and not starts_with(name, 'debug$') then
            inputs := inputs || jsonb_build_object(
                name, tierflow.current_versions(split_part(name, '.', 1), split_part(name, '.', 2))
            );
        end if;
    end loop;
    if job ? 'version' then
        version := jsonb_populate_record(version, job -> 'version');
        version.id := tierflow.record_version(version, (job ->> 'part')::regclass, before, false);
        if version.id is not null then
            outputs := jsonb_build_object(
                version.schema || '.' || version.dataset, jsonb_build_object(version.typology, version.id)
            );
        end if;
        if job ? 'reporting' then
            version.schema := version.schema || '_reporting';
            version.id := tierflow.record_version(version, (job ->> 'copy')::regclass, copy_before, true);
            outputs := outputs || jsonb_build_object(
                version.schema || '.' || version.dataset, jsonb_build_object(version.typology, version.id)
            );
        end if;
    end if;
    return jsonb_build_object('read', inputs, 'written', outputs);
end $$;

revoke all on function tierflow.record_activity from public;
