import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from variables.placeholders import Value, ValueRefused
from variables.sql import fill, find_names, fragment, split_statements

TRICKY = [*"'\"\\$%;\n\r ,-bqé東", "$$", "$b$", "$q$", "--", "/*", "${v}", "%s", "'; select 1/0; --"]
texts = st.lists(st.sampled_from(TRICKY) | st.characters(codec="utf-8", min_codepoint=1), max_size=8).map("".join)
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)
KEEP = "set_config('test.v', {}, false)"


def keep(literal):
    return KEEP.format(literal)


EXACT = [
    "select " + keep("'${v}'"),
    "select " + keep("E'${v}'"),
    "select " + keep("E'' -- it's\n'%%v%%'"),
    "select " + keep("$$${v}$$"),
    "select /* /* ' */ ' */ " + keep("$b$${v}$b$") + " as a$b$",
    "do $b$ begin perform " + keep("'${v}'") + "; end $b$",
    "do $$ begin perform " + keep("$q$${v}$q$") + "; end $$",
    "do 'begin perform " + keep("E'${v}'").replace("'", "''") + "; end'",
    "do $$ begin execute $q$ select " + keep("'${v}'") + " $q$; end $$",
    "do $$ begin execute 'select " + keep("'${v}'").replace("'", "''") + "'; end $$",
    "do $$ begin execute format($q$ select " + keep("'${v}'") + " as %I $q$, 'a'); end $$",
    "do $$ begin execute format($q$ select " + keep("%L") + " $q$, '${v}'); end $$",
    "do $$ begin execute $q$ select " + keep("$1") + " $q$ using '${v}'; end $$",
    "do $$ declare q text := $q$ select " + keep("'${v}'") + " $q$; begin execute q; end $$",
]


@pytest.mark.parametrize("code", EXACT)
def test_any_text_arrives_exactly(pg, code):
    @seeded
    @given(texts)
    def check(text):
        [statement] = split_statements(fill(code, {"v": Value(text)}).text)
        pg.execute(fragment(statement.text))
        assert pg.execute("select current_setting('test.v')").fetchone() == (text,)

    check()


@pytest.mark.parametrize("name", ['"${v}"', "${v}"])
def test_any_name_arrives_exactly(pg, name):
    @seeded
    @given(texts.filter(lambda text: 0 < len(text.encode()) < 64))
    def check(text):
        assert pg.execute(fill(f"select 1 as {name}", {"v": Value(text, "name")}).text).description[0].name == text

    check()


def test_any_list_arrives_as_its_items(pg):
    @seeded
    @given(texts.filter(str.strip))
    def check(text):
        [items] = pg.execute(fill("select array[${v}]", {"v": Value(text, "list")}).text).fetchone()
        assert items == [item.strip() for item in text.split(",")]

    check()


def test_any_integer_is_a_number(pg):
    @seeded
    @given(st.integers(-1000, 1000))
    def check(n):
        query = fill("select 1-${v}, ${v}::text, ${v}^2", {"v": Value(str(n))}).text
        assert pg.execute(query).fetchone() == (1 - n, str(n), n * n)

    check()


@pytest.mark.parametrize("code", ["select ${v}", "select 1 as t_${v}", "table ${v}", "select ${v}.a"])
@seeded
@given(texts, st.sampled_from(" ;'\"$()*"), texts)
def test_other_text_is_refused_outside_quotes(code, before, symbol, after):
    with pytest.raises(ValueRefused, match="Parameter v at line 1"):
        fill(code, {"v": Value(before + symbol + after)})


@pytest.mark.parametrize(
    ("code", "value", "expected"),
    [
        ("select 1 from a, ${v}", Value("b"), "select 1 from a, b"),
        ("select 1 from ${v}.t_${v}", Value("user"), 'select 1 from "user".t_user'),
        ("a is distinct from ${v}", Value("-1"), "a is distinct from (-1)"),
        ("for i in 1..${v} loop", Value("-1"), "for i in 1..(-1) loop"),
        ("${v}${v}", Value("1"), "11"),
        ("where ${v} and b", Value("a -- why", "sql"), "where a -- why\n and b"),
        ("'${kept} %%abc%%' $${v}$$ -- ${v}", Value("x"), "'${kept} %%abc%%' $${v}$$ -- ${v}"),
        ("'${v}', ${v} from t_${v}", Value(None), "'tierflow_unknown', 1 from t_tierflow_unknown"),
    ],
)
def test_fills(code, value, expected):
    assert fill(code, {"v": value}).text == expected


@pytest.mark.parametrize(
    ("code", "value", "message"),
    [
        ("'${yyyy-MM-dd}'", Value(""), "Local"),
        ("'${v}'", Value("a\0"), "NUL"),
        ("'${v}'", Value("hidden", secret=True), "secret"),
        ("t_${v}", Value("é" * 31), "63 bytes"),
        ("in (${v})", Value(" ", "list"), "empty list"),
        ("E'\\${v}'", Value("n"), "backslash"),
        ("E'\\1${v}'", Value("0"), "backslash"),
        ("U&'${v}'", Value("a"), "plain quotes"),
        ("extract(year from ${v})", Value("a"), "Insert as"),
        ("$$say '${v}'$$", Value("O'Neil"), "dollar-quoted"),
        ("do $$ begin execute 'select ' || '${v}'; end $$", Value("1; drop"), "USING"),
        ("do $$ begin execute format('select %s', '${v}'); end $$", Value("1; drop"), "USING"),
        ("${v}", Value("'open", "sql"), "open"),
    ],
)
def test_refuses(code, value, message):
    with pytest.raises(ValueRefused, match=message):
        fill(code, {"v": value})


def test_finds_names_outside_comments():
    assert find_names("${b} '%%a%% %%x%%' /* ${c} */ do $$ -- ${d}\n ${e} $$ ${b} ${a-b}", ["a"]) == ["b", "a", "e"]


def test_places_an_offset_in_the_authors_text():
    filled = fill("select '${v}',\n  oops", {"v": Value("one\ntwo\nthree")})
    assert filled.place(filled.text.index("oops")) == (2, 3)
    assert filled.place(filled.text.index("three")) == (1, 9)
