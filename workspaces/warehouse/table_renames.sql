-- Each rename of a table, with the application's transaction that renames its definition and commits afterwards.
-- Both databases are on one cluster, so that transaction's outcome is known here. See table_renames.py.
create table if not exists tierflow.table_renames (
    id bigint generated always as identity primary key,
    schema text not null, former text not null, code text not null, application xid8 not null
);
