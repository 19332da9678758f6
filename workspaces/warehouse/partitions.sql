-- The partitions of datasets with `partition_by`. No login may use this schema, so every statement names the part,
-- and the part's triggers see every write.
create schema if not exists "tierflow$partitions";

-- Returns the tables that hold a table's rows, and keeps them from being replaced until the transaction ends.
create or replace function tierflow.leaves(target regclass) returns setof regclass language sql as $$
    select relid from pg_partition_tree(target) where isleaf
$$;

-- pg_relation_size gives 0 for a table that has partitions.
create or replace function tierflow.stored_size(target regclass) returns bigint language plpgsql as $$
begin
    if pg_relation_filenode(target) is not null then
        return pg_relation_size(target);
    end if;
    return (select coalesce(sum(pg_relation_size(leaf)), 0) from tierflow.leaves(target) as leaf);
end $$;

create or replace function tierflow.has_typologies(target regclass) returns boolean language sql stable as $$
    select exists (
        select from pg_inherits, pg_class
        where inhparent = target and oid = inhrelid and relnamespace <> '"tierflow$partitions"'::regnamespace
    )
$$;

create or replace function tierflow.index_columns(index regclass) returns text[] language sql stable as $$
    select array_agg(attname::text order by place)
    from pg_index, unnest(indkey::smallint[]) with ordinality k(number, place), pg_attribute
    where indexrelid = index and attrelid = indrelid and attnum = number
$$;

-- Drops the indexes that a dataset's definition lists, except those to keep.
create or replace function tierflow.drop_indexes(target regclass, kept jsonb) returns void language plpgsql as $$
declare
    index regclass;
begin
    for index in
        select oid from pg_index, pg_class where indrelid = target and oid = indexrelid and relname ~ '\$index \w{8}$'
            and to_jsonb(tierflow.index_columns(oid)) not in (select jsonb_array_elements(kept))
    loop
        execute format('drop index %s', index);
    end loop;
end $$;

-- Views would keep the table from being altered or dropped. This drops those of debug runs, and the datasets that are
-- views, which a change builds again at its end.
create or replace function tierflow.drop_debug_views(target regclass) returns void language plpgsql as $$
declare
    view regclass;
begin
    for view in
        select distinct ev_class from pg_depend, pg_rewrite rule, pg_class class
        where refclassid = 'pg_class'::regclass and refobjid = target and classid = 'pg_rewrite'::regclass
            and rule.oid = objid and class.oid = ev_class and ev_class <> target and (
                relnamespace::regnamespace::text ~ '^"debug\$\d+"$'
                or starts_with(obj_description(rule.oid, 'pg_rewrite'), 'tierflow view ')
            )
    loop
        continue when not exists (select from pg_class where oid = view);
        execute format('drop view %s cascade', view);
    end loop;
end $$;
