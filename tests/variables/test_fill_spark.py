import pytest
import sqlglot
from hypothesis import given, settings
from sqlglot import exp

from tests.tasks.engines.every_engine import TEXTS
from variables.placeholders import Value, ValueRefused
from variables.sql.spark import fill_for_spark


@settings(max_examples=60, deadline=None)
@given(TEXTS)
def test_no_value_changes_the_shape_of_a_query(text):
    code = r"""select 'it\'s ${v}', "\\${v}", /* ' /* " */ ` */ `a'--`, r'\' -- \
        ' ${v}
        , ${items}, `'`"""
    filled = fill_for_spark(code, {"v": Value(text), "items": Value(f"a{text.replace(',', '')}", "list")}).text
    kinds = [type(each) for each in sqlglot.parse_one(filled.replace("r'\\'", "''"), "spark").expressions]
    assert kinds == [exp.Literal, exp.Literal, exp.Column, exp.Literal, exp.Literal, exp.Column]


@pytest.mark.parametrize(
    ("code", "value", "expected"),
    [
        ("select '${v}'", Value("a\\'\"$"), r"select 'a\\\u0027\u0022\u0024'"),
        ("select `x${v}`, 1-${v}", Value("-1"), "select `x-1`, 1-(-1)"),
        ("select ${v} from t", Value('a`"b', "name"), 'select `a``"b` from t'),
        ("select * from ${v}", Value("order"), "select * from `order`"),
        ("select ${v}", Value("a, it's", "list"), r"select 'a', 'it\u0027s'"),
        ("select ${v}", Value('"a" -- b', "sql"), 'select "a"     \n'),
        ("select /*+ broadcast(t) */ 'a\\'' -- ${v}", Value("x"), "select /*+ broadcast(t) */ 'a\\u0027'        "),
    ],
)
def test_each_place_gets_sparks_quotes(code, value, expected):
    assert fill_for_spark(code, {"v": value}).text == expected


@pytest.mark.parametrize(
    ("code", "value"),
    [
        *((code, Value("41")) for code in (r"'\${v}'", r"'\u00${v}'", "r'${v}'", "'${v}", "$$ ${v} $$")),
        ("${v}", Value("a")),
        ("${v}, '${v}'", Value("`a", "sql")),
        ("${v}, '${v}'", Value("'a\\'", "sql")),
        ("'${v}'", Value("a", secret=True)),
    ],
)
def test_a_value_that_cannot_arrive_as_data_is_refused(code, value):
    with pytest.raises(ValueRefused, match="Parameter v at line 1"):
        fill_for_spark(f"select {code}", {"v": value})
