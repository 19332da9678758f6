-- Takes from the workspaces' logins what PostgreSQL gives to everybody. A superuser runs this in the datasets'
-- database, after Tierflow's first start. It is safe to repeat.

do $$
declare
    owner regrole := (select datdba from pg_database where datname = current_database());
    -- The owner, and the group of the logins that run activities.
    workers text := (
        select string_agg(distinct grantee::regrole::text, ', ') from pg_database, aclexplode(datacl)
        where datname = current_database() and privilege_type = 'TEMPORARY' and grantee <> 0
    );
    routine record;
begin
    -- Large objects, other connections' SQL, any table's statistics, size and partition bounds, and advisory locks.
    for routine in
        select oid::regprocedure as name, proname ~ 'advisory' as is_lock from pg_proc
        where pronamespace = 'pg_catalog'::regnamespace and has_function_privilege('public', oid, 'execute')
            and proname ~ ('^(lo_.*|loread|lowrite|pg_stat_get_.*|pg_logical_emit_message|pg_(try_)?advisory_(xact_)?lock.*'
                || '|pg_get_partition_constraintdef|pg_(relation|total_relation|table|indexes|database|tablespace)_size)$')
    loop
        execute format('revoke execute on function %s from public', routine.name);
        execute format(
            'grant execute on function %s to %s', routine.name, case when routine.is_lock then workers else owner::text end
        );
    end loop;

    -- This right would let a login lock the view, which many clients read when they connect.
    revoke update on pg_catalog.pg_settings from public;

    -- BI tools read this view when they list tables, so it is filtered and not revoked.
    if to_regproc('pg_catalog.tierflow_table_statistics') is null then
        execute format(
            'create function pg_catalog.tierflow_table_statistics() returns setof pg_catalog.pg_stat_all_tables'
            ' language sql security definer set search_path = pg_catalog, pg_temp as %L',
            format(
                'select * from (%s) tables where has_table_privilege(session_user, relid, ''select'')',
                rtrim(pg_get_viewdef('pg_catalog.pg_stat_all_tables'), ';')
            )
        );
        create or replace view pg_catalog.pg_stat_all_tables as select * from pg_catalog.tierflow_table_statistics();
    end if;

    -- pg_class has the size of each table too, and PostgreSQL cannot filter the rows of a catalog.
    if has_table_privilege('public', 'pg_catalog.pg_class', 'select') then
        revoke select on pg_catalog.pg_class from public;
        execute format(
            'grant select on pg_catalog.pg_class to %s; grant select (%s) on pg_catalog.pg_class to public', owner, (
                select string_agg(quote_ident(attname), ', ') from pg_attribute
                where attrelid = 'pg_catalog.pg_class'::regclass and attname !~ '^rel(tuples|pages|all.*)$'
            )
        );
    end if;

    -- The bounds of partitions are values of a dataset. Hiding them also stops psql's \d, so it waits until there are any.
    create or replace function pg_catalog.tierflow_hide_partition_bounds() returns void
    language plpgsql security definer set search_path = pg_catalog, pg_temp as $hide$
    begin
        if has_column_privilege('public', 'pg_class', 'relpartbound', 'select') then
            -- Two changes of one privilege at once would fail.
            perform pg_advisory_xact_lock(hashtext('partition bounds'), 0);
            revoke select (relpartbound) on pg_class from public;
        end if;
    end $hide$;
    revoke execute on function pg_catalog.tierflow_hide_partition_bounds() from public;
    execute format('grant execute on function pg_catalog.tierflow_hide_partition_bounds() to %s', owner);
    perform pg_catalog.tierflow_hide_partition_bounds() where exists (
        select from pg_class where relnamespace = to_regnamespace('"tierflow$partitions"')
            and pg_get_expr(relpartbound, 0) <> 'DEFAULT'
    );
end $$;
