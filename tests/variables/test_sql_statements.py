import pytest

from variables.sql import fill, fragment, refuse_transaction_control, requalify, split_statements
from workspaces.errors import Refusal


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("; /* ; */ (SELECT ';'); do $$ ; $$;; -- end", ["select", "do"]),
        ("select E'a'\n'\\';'; select date'\\'; commit", ["select", "select", "commit"]),
        ("create function f() returns int begin atomic select 1; end; end", ["create", "end"]),
    ],
)
def test_splits(sql, words):
    assert [statement.first_word for statement in split_statements(sql)] == words


@pytest.mark.parametrize("sql", ["/**/ COMMIT", "end", "prepare /**/ transaction 'a'", "set transaction read only"])
def test_refuses_transaction_control(sql):
    with pytest.raises(Refusal, match="transaction"):
        refuse_transaction_control(*split_statements(sql))


def test_fragment_drops_semicolons():
    assert fragment(" select ');' ; ; -- done") == " select ');' "


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("a) or (b", "column 2 closes nothing"),
        ("a;\nb", "second begins at line 2"),
        ("(a", "never closed"),
        ("a /* /* */", "comment"),
        ("-- a", "empty"),
        ("a\0", "NUL"),
    ],
)
def test_fragment_refuses(sql, message):
    with pytest.raises(Refusal, match=message):
        fragment(sql)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select S.t.a, 's.t' from \"s\" . T, s.u", "select copy.t.a, 's.t' from copy . T, s.u"),
        ("do $$ begin execute 'table s.t'; end $$", "do $$ begin execute 'table copy.t'; end $$"),
        ("select s.t from s.t s", "select s.t from copy.t s"),
    ],
)
def test_requalifies(sql, expected):
    filled = requalify(fill(sql, {}), "s", ["t"], "copy")
    assert filled.text == expected
    assert filled.place(len(expected) - 1) == (1, len(sql))
