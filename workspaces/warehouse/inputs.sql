-- What an engine outside PostgreSQL needs to know about the tables that its query names.

-- Finds and locks tables as a query of this session would. So privileges, debug copies and temporary tables count,
-- and tierflow.verify sees the reads. A name that is not a table gives NULL.
create or replace function tierflow.lock_inputs(names text) returns regclass[] language plpgsql as $$
declare
    sources regclass[] := '{}';
    source regclass;
    name text;
begin
    for name in select jsonb_array_elements_text(names::jsonb) loop
        source := (
            select oid from pg_catalog.pg_class
            where oid = to_regclass(name) and oid >= 16384 and relkind in ('r', 'p', 'v')
        );
        if source is not null then
            execute format('lock table %s in access share mode', source);
        end if;
        sources := array_append(sources, source);
    end loop;
    return sources;
end $$;

-- Returns a text that stands for the committed rows of a dataset's table, or NULL if it has no versions.
-- After a restore, a version's id can be used again, but not together with its time.
create or replace function tierflow.content_version(source regclass) returns text language plpgsql stable as $$
declare
    name text[] := (pg_identify_object_as_address('pg_class'::regclass, source, 0)).object_names;
begin
    return (
        select encode(sha256(convert_to(string_agg(
            concat_ws(' ', source::oid, typology, id, extract(epoch from at)), ',' order by typology
        ), 'UTF8')), 'hex')
        from jsonb_each_text(tierflow.current_versions(name[1], name[2])) as part, lateral (
            select * from tierflow.versions
            where (schema, dataset, typology, id) = (name[1], name[2], part.key, part.value::bigint) offset 0
        ) as version
    );
end $$;

-- Describes each table that the caller may read. One that this transaction may have written has no version.
create or replace function tierflow.describe_inputs(sources regclass[]) returns jsonb language plpgsql
security definer set search_path = pg_catalog, pg_temp as $$
declare
    written oid[] := array(
        select coalesce(pg_partition_root(relation), relation) from pg_lock_status()
        where pid = pg_backend_pid() and locktype = 'relation' and mode not in ('AccessShareLock', 'RowShareLock')
    );
    result jsonb := '[]';
    source regclass;
begin
    foreach source in array sources loop
        result := result || jsonb_build_array((
            select jsonb_build_object(
                'table', (pg_identify_object_as_address('pg_class'::regclass, source, 0)).object_names,
                'columns', (
                    select jsonb_agg(array[attname::text, format_type(atttypid, atttypmod)] order by attnum)
                    from pg_attribute where attrelid = source and attnum > 0 and not attisdropped
                ),
                'version', case when relkind <> 'v' and source <> all(written) then tierflow.content_version(source) end
            )
            from pg_class where oid = source and has_table_privilege(session_user, source, 'select')
        ));
    end loop;
    return result;
end $$;
