import pytest

from tasks.planning.analysis import analyse


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ('select * from A join s."B" using (n) where exists (select from c)', "a s.B c"),
        ("with a as (select * from a), b as (select * from a) select * from b", "a"),
        ("with recursive r as (select 1 union select n from r) select * from r", ""),
        ("select * from (with a as (select 1) select * from a) x, a", "a"),
        ("with a as (select 1) select * from s.a", "s.a"),
        ("insert into t (n) select n from a; delete from u using b; update v set n = 1 from c", "a b c"),
        ("update t set n = (select max(n) from t)", "t"),
        ("merge into t using a on true when matched then delete; truncate u", "a"),
        ("select * from generate_series(1, (select count(*) from a)), lateral (select from b) x", "a b"),
    ],
)
def test_tables_that_are_read(sql, tables):
    analysis = analyse(sql)
    assert not analysis.opaque
    assert {f"{schema}.{name}" if schema else name for schema, name in analysis.tables} == set(tables.split())


@pytest.mark.parametrize("name", ["values", "qualify", "describe", "glob", "xor", "insert", "rollback", "between"])
@pytest.mark.parametrize(
    "sql",
    [
        "select n from {name} x",
        "select {name}.n from a join {name} using (n) where n between 1 and 2",
        "insert into t values ((select max(n) from s.{name}))",
        "delete from t using {name}; insert into t default values",
    ],
)
def test_a_dataset_may_be_named_like_a_word_that_postgresql_does_not_reserve(sql, name):
    analysis = analyse(sql.format(name=name))
    assert not analysis.opaque
    assert name in {table for _, table in analysis.tables}


@pytest.mark.parametrize(
    "sql",
    [
        "do $$ begin end $$",
        "table a",
        "select * from (table a) x",
        "select query_to_xml('select 1', true, true, '')",
        "select (((",
        "select " + "(" * 5000,
    ],
)
def test_what_cannot_be_worked_out_is_opaque(sql):
    assert analyse(sql).opaque


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ('select A, t.b, 1 as "C", 2 d from t', ("a", "b", "C", "d")),
        ("(select 1 as a) union select 2 as b", ("a",)),
        ("select a, * from t", None),
        ("select t.* from t", None),
        ("select count(*) from t", None),
    ],
)
def test_column_names_are_given_only_where_the_text_has_them_all(sql, columns):
    assert analyse(sql).columns == columns
