"""A query gives the same rows when it is wrapped to keep large values on the server."""

import pytest

from workspaces.warehouse import wrapping
from workspaces.warehouse.queries import QueryError, preview, reading, sample, stream

QUERIES = [
    "select true, 'a'::char(3), inet '10.0.0.1', 1.50, null::jsonb, row(null, null), array[true], 'a'::bytea, '%s'",
    "select 'x' as a, 'y' as a, 'pg_class'::regclass, 'b'::\"char\", B'10', '', null, 'ä'::varchar(9), 1::money",
    "select n::text from generate_series(1, 9) n order by n % 3, n desc; -- it's sorted",
    """;select ';', E'\\';', $a$;$$;$a$, 1 as ";", 2 as a$b$ /* /* ' */ ; */ , ';' ;; /* " */""",
    "values (1, 'a'), (2, null) -- no line break",
    "/* a plan */ explain select 1",
    "show timezone",
]


@pytest.mark.parametrize("sql", QUERIES)
def test_the_rows_are_those_of_the_query_alone(shared_house, sql):
    with reading(shared_house.site(), sql) as connection:
        columns, rows = stream(connection, sql)
        expected = (columns, list(rows))
        found = [sample(connection, sql, 20), sample(connection, sql, 20, whole=True)]
    for each in (*found, preview(shared_house.site(), sql)):
        assert (each.columns, each.rows) == expected


@pytest.mark.parametrize(
    "values",
    ["x || x", "x, x", "to_jsonb(x || x)", "array[x, x]", "row(x, x)", "x::bytea", "(x || x)::xml", "1e1001"],
)
def test_a_large_row_of_any_type_is_refused_by_the_server(shared_house, monkeypatch, values):
    monkeypatch.setattr(wrapping, "MAX_ROW_BYTES", 1000)
    sql = f"select {values} from repeat('x', 600) x"
    with pytest.raises(QueryError, match="A row contains over 1,000 bytes"), reading(shared_house.site()) as connection:
        sample(connection, sql, 5, whole=True)
