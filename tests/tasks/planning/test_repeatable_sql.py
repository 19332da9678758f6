import pytest

from tasks.planning import repeatable_words
from tasks.planning.analysis import analyse
from variables.sql.clock import may_read_clock


@pytest.mark.parametrize(
    "sql",
    [
        "select a + 1, -b, a % 2, a ^ 2, c || 'x', a between 1 and 2, c not like 'x%', c ~* 'x', a "
        "is distinct from b from t",
        "select count(*) filter (where a > 0), count(distinct a), string_agg(c, ',' order by a) "
        "from t group by rollup (b)",
        "select sum(a) over (partition by b order by c rows between 1 preceding and current row), rank() over w "
        "from t window w as (order by a desc nulls last)",
        "select percentile_cont(0.5) within group (order by a), round(avg(a), 2), left(c, 1), "
        "replace(c, 'a', 'b') from t",
        "select coalesce(j -> 'a', j #> '{b}'), lower(j ->> 'c'), j ? 'd', j @> '{}' from t",
        "select extract(year from d), date_trunc('month', d), d + interval '1 day', to_char(d, "
        "'YYYY'), age(d, e) from t",
        "select date '2026-03-31', '2026-03-31'::timestamptz at time zone 'UTC', make_interval(days => 1)",
        "select substring(c from 1 for 2), trim(both from c), position('a' in c), a::numeric(9, 2), c::int[] from t",
        "select case when a = any(array[1]) then 1 else 2 end, a <> all(b), b[1], exists (select), "
        "array(select 1) from t",
        "with recursive r(n) as (select 1 union all select n + 1 from r where n < 3) select * from r limit 2 offset 1",
        "select g, u.n from generate_series(1, 3) g left join lateral unnest(array[g]) as u(n) on true",
        "select * from (values (1, E'a\\n'), (2, $$b$$)) as v(n, c) join t using (n) where (n, c) in (select 1, 'a')",
        "select setv('n', max(a)) from t",
        "create temp table w as select 1 as n; create index on w (n); analyze w; drop table w",
        "insert into t (a) values (1) on conflict (a) do update set b = excluded.b; delete from t "
        "using u where t.a = 1",
        "merge into t using u on t.a = u.a when matched then update set b = 1 when not matched then "
        "insert (a) values (1)",
    ],
)
def test_ordinary_sql_is_repeatable(sql):
    assert analyse(sql).repeatability.obstacle == ""


@pytest.mark.parametrize(
    "expression",
    [
        *("now()", "NOW ()", '"now"()', "pg_catalog.now()", "current_date", "current_timestamp(0)", "localtimestamp"),
        *("clock_timestamp()", "timeofday()", "age(d)", "random()", "gen_random_uuid()", "nextval('s')", "pg_sleep(0)"),
        *(
            "current_setting('x')",
            "set_config('x', 'y', true)",
            "version()",
            "txid_current()",
            "mine(a)",
            "public.abs(a)",
        ),
        *("user", "current_user", "session_user", "system_user", "current_schema", "ctid", "t.xmin", "(a).pg_sleep"),
        *("'t'::regclass", "c::timetz", "c::time", "c::mine", "a operator(public.+) b", "timestamptz(c)"),
        *(
            "round(1, random())",
            "to_char(d, 'YYYY', now())",
            "sum(a) over (order by random())",
            "coalesce(a, random())",
        ),
        *("extract(epoch from now())", "substring(c from random())", "j -> random()", "interval '1 day' * random()"),
        *("lower(c)::date", "date(c || 'day')", "(j ->> 'a')::timestamp", "('to' || 'day')::date", "array[c]::date[]"),
        *(
            "(select count(*) from pg_class)",
            "(select 1 from t tablesample system (1))",
            "(select 1 from t for update)",
        ),
        "(select e::date from (select lower(c) as e from t) as q)",
        "(select e::date from (values (c)) as q(e))",
        "(select e::date from unnest(array[c]) as e)",
        "(select d::date from (select '2026-01-01' as d union all select lower(c) from t) as q)",
        "(select d::date from (select '2026-01-01' as d union all select * from u) as q)",
        "daterange(c)",
        "(select value::date from jsonb_each_text(j))",
        "(select d::date from (select case when a then c || 'x' else d::text end from t) as q)",
        "(select g.age from generate_series(d, d, '1 day') as g)",
        "query_to_xml('select now()', true, true, '')",
        *("tierflow_unknown", "extract(tierflow_unknown from d)", "interval '1' tierflow_unknown"),
    ],
)
def test_anything_else_is_not(expression):
    assert analyse(f"select {expression} from t").repeatability.obstacle


@pytest.mark.parametrize(
    "script",
    [
        *("do $$ begin end $$", "set timezone = 'UTC'", "create temp sequence s", "create temp view v as select 1"),
        *("create temp table w (n serial)", "create temp table w (d date default now())", "select 1; explain select 1"),
        *("selec 1", "table t"),
    ],
)
def test_other_statements_are_not(script):
    assert analyse(script).repeatability.obstacle


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("select date_trunc('month', d)::date, (d + 1)::timestamp, to_date(c, 'YYYY')::timestamp from t", ()),
        ("select t.d::date, date(e), cast(coalesce(f, '2026-01-01') as date), max(g)::date from t", tuple("defg")),
        ("select (y || '-01-01')::date from t", ("y",)),
        ("select e::date from (select c as e from t) as q", ("c", "e")),
    ],
)
def test_columns_that_are_cast_to_dates_are_left_to_the_run(sql, columns):
    assert analyse(sql).repeatability[:2] == ("", columns)


@pytest.mark.parametrize(
    "literal",
    [
        *("'now'", "' Today 10:00'", "'tomorrow'", "$a$yesterday$a$", "E'\\ttoday'", "E'n\\157w'", "U&'n\\006fw'"),
        *("'to'\n'day'", "'to' -- a\n 'day'", "'{to\\day}'", "'[t\"oda\"y,)'", '$$[t"oda"y,)$$'),
    ],
)
def test_a_literal_that_reads_the_clock_is_found(literal):
    assert may_read_clock(f"select 1 where d = {literal}")


def test_the_same_words_are_harmless_outside_literals():
    assert not may_read_clock("select today, \"now\", 'unknown', 'to', 'day', E'\\n' -- now\n from t")


def test_postgresql_has_every_listed_function_and_none_is_volatile(pg):
    query = "select proname, bool_or(provolatile = 'v') from pg_proc where proname = any(%s) group by 1"
    found = dict(pg.execute(query, [list(repeatable_words.FUNCTIONS)]))
    grammar = {"coalesce", "greatest", "grouping", "least", "nullif", "row"}
    assert repeatable_words.FUNCTIONS - found.keys() == grammar | {"setv"}
    assert not any(found.values())
