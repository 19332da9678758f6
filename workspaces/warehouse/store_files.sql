-- The files that loadings with new_only have put into a dataset. The dataset's id survives a change of its code.
create table if not exists tierflow.loaded_files (
    schema text not null,
    dataset_id bigint not null,
    typology text not null,
    connection text not null,
    path text not null,
    size bigint not null,
    mark text not null,
    digest text not null,
    run bigint not null,
    activity text not null,
    at timestamptz not null default clock_timestamp(),
    primary key (schema, dataset_id, connection, path, typology)
);

-- Records that have ended, so that an undo can bring them back with their rows. Each held from `at` to `until`.
create table if not exists tierflow.forgotten_files (like tierflow.loaded_files, until timestamptz not null);
create index if not exists forgotten_files_of_dataset on tierflow.forgotten_files (schema, dataset_id);

-- Records files in the activity's own transaction. Returns the path of one that was recorded already, if any.
create or replace function tierflow.note_loaded_files(part regclass, files jsonb) returns text language plpgsql
security definer set search_path = pg_catalog, pg_temp as $$
declare
    own_schema text := (pg_identify_object_as_address('pg_class'::regclass, part, 0)).object_names[1];
    repeated text;
begin
    if not has_table_privilege(session_user, part, 'insert') or starts_with(own_schema, 'pg_') then
        raise insufficient_privilege;
    end if;
    with given as (select * from jsonb_populate_recordset(null::tierflow.loaded_files, files)), added as (
        insert into tierflow.loaded_files
        select own_schema, dataset_id, typology, connection, path, size, mark, digest, run, activity from given
        on conflict do nothing returning path
    )
    select min(path) into repeated from (select path from given except select path from added) as others;
    return repeated;
end $$;

-- A file dataset is an empty table whose policy calls this. Because it is declared immutable, the planner calls it even
-- though there are no rows, so no query can mistake the dataset for an empty one.
create or replace function tierflow.refuse_file_dataset(dataset regclass) returns boolean language plpgsql immutable as $$
begin
    raise '% is a file dataset, so its rows are not in PostgreSQL. Read it with a loading, or in an activity whose engine is DuckDB', dataset;
end $$;
