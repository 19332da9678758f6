"""PostgreSQL checks queries on save, and templates take arguments."""

import pytest

from tasks.definition.activities import create_activity
from tasks.definition.dtps import save_dtp
from tasks.planning.analysis import analyse
from tests.cast import Cast
from workspaces.errors import Refusal
from workspaces.models import User

FILE = """
datasets:
  - {code: entries, columns: {id: integer, day: date}}
  - {code: other, columns: {id: integer}}
templates:
  - code: filled
    check: {query: "select * from entries where ${column} is null", message: "${column} is empty", severity: warn}
    parameters: {column: {insert_as: name}}
dtps: [{code: main, parameters: {day: {default: 2026-01-01}, which: {default: day}}}]
"""
UNKNOWN_TO_PARSER = "with o as (select * from other) select j.id from entries join o using (id) as j"


def test_an_unknown_column_is_marked_at_its_line(make_space):
    space = make_space(FILE)
    queries = {
        "select\n  e.nope as id from entries e": [("Column e.nope does not exist.", 2, 3)],
        "select id from entries where day = '${day}'\nand nope": [('Column "nope" does not exist.', 2, 5)],
        "select id,\n day as dy from entries": [("The target other has no column dy.", 2, 9)],
        "select id from entries where day > '${day}'::date - ${which} and id = ${which}": [],
        f"select nope from ${{{space.code}}}.entries": [('Column "nope" does not exist.', 1, 8)],
        UNKNOWN_TO_PARSER: [],
    }
    for number, (query, expected) in enumerate(queries.items()):
        document = {"code": f"a{number}", "target": "other", "operations": [{"insert": query}]}
        found = create_activity(User.system(), space.dtp(), document).warnings
        assert [
            (each.message.partition(". ")[0].rstrip(".") + ".", each.line, each.column) for each in found
        ] == expected
    activity = {"code": "a", "operations": [{"check": {"query": "select nope from other"}}]}
    (warning,) = space.update({"dtps": [{"code": "main", "activities": [activity]}]}).warnings
    assert 'Column "nope" does not exist' in warning


@pytest.mark.parametrize("value", ["${yyyy-MM-dd}", "${month_last_day(yyyy-MM-dd,-1)}", "${yyyyMMdd}", "${day}"])
def test_a_date_expression_neither_causes_nor_hides_a_warning(make_space, value):
    space = make_space(FILE)
    for column, expected in {"id": [], "nope": ['Column "nope" does not exist.']}.items():
        query = f"select id from entries where day <= '${{until}}' and {column} > 0"
        document = {"target": "other", "operations": [{"insert": query}], "parameters": {"until": {"value": value}}}
        found = create_activity(User.system(), space.dtp(), document | {"code": column}).warnings
        assert [each.message for each in found] == expected


def code_with(column):
    """Return activities that each name this column of entries in another kind of expression."""
    test = f"id > 0\nand {column} = '${{day}}'"
    return [
        {"condition": f"exists (select from entries where id > 0\nand {column} = '${{day}}')"},
        {"slice": test},
        {"update_reporting": True, "reporting_filter": test},
        {"operations": [{"delete": test}]},
        {"operations": [{"update": {"set": {"id": "1"}, "where": test}}]},
        {"operations": [{"update": {"set": {"id": f"id\n+ ( {column} - day)"}}}]},
        {"target": "other", "loadings": [{"dataset": "entries", "where": test}]},
        {"target": "other", "loadings": [{"dataset": "entries", "columns": {"id": f"id\n+ ( {column} - day)"}}]},
    ]


def test_an_unknown_column_is_marked_in_every_kind_of_expression(make_space):
    space = make_space(FILE)
    for column, expected in {"day": [], "dy": [('Column "dy" does not exist', 2, 5)]}.items():
        for number, code in enumerate(code_with(column)):
            document = {"code": f"{column}{number}", "target": "entries", **code}
            found = create_activity(User.system(), space.dtp(), document).warnings
            assert [(each.message.partition(".")[0], each.line, each.column) for each in found] == expected, code


def test_loops_are_checked_unless_they_may_read_temporary_tables(make_space):
    space = make_space(FILE)
    loops = [
        {"code": "each", "for_each": "select dy from entries"},
        {"code": "until", "while": "exists (select from other where dy > ${loop_index})"},
        {"code": "right", "for_each": f"select day from ${{{space.code}}}.entries"},
    ]
    found = save_dtp(User.system(), space.dtp(), {"code": "main", "loops": loops}, None).warnings
    assert [each.place.path for each in found] == [("loops", 0, "for_each"), ("loops", 1, "while")]
    operations = [{"sql": "create temp table entries as select 1 as dy"}, {"sql": "select 1", "loop": "each"}]
    dtp = {"code": "main", "loops": loops, "activities": [{"code": "a", "operations": operations}]}
    (warning,) = space.update({"dtps": [dtp]}).warnings
    assert "loop until" in warning and 'Column "dy" does not exist' in warning


def test_a_slice_may_name_a_column_that_the_same_save_adds(make_space):
    space = make_space(FILE)
    activity = {"code": "a", "target": "totals", "operations": [{"insert": "select id from entries"}]}
    space.update({"datasets": [{"code": "totals"}], "dtps": [{"code": "main", "activities": [activity]}]})
    activity |= {"code": "b", "slice": "day > '2026-01-01'", "operations": [{"insert": "select id, day from entries"}]}
    assert create_activity(User.system(), space.dtp(), activity).warnings == []
    (warning,) = space.update({"dtps": [{"code": "main", "activities": [activity | {"slice": "dy > 0"}]}]}).warnings
    assert 'Column "dy" does not exist' in warning


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        (UNKNOWN_TO_PARSER, {"entries", "other", "o"}),
        (
            'select extract(day from d), x is distinct from y from (a join s."B" using (i) as j), lateral f(1), c',
            {"a", "B", "c"},
        ),
    ],
)
def test_sql_that_the_parser_does_not_know_reads_only_what_it_names(sql, tables):
    analysis = analyse(sql)

    assert (bool(analysis.problem), analysis.opaque, {name for _, name in analysis.tables}) == (True, False, tables)


def test_one_activity_uses_a_template_twice_with_different_arguments(make_space):
    space, head = make_space(FILE), {"parameters": {"which": {"default": "day"}}}
    uses = [{"template": "filled", "arguments": {"column": value}} for value in ("id", "${which}")]
    rows = {"insert": "select null::integer as id union all select 1"}
    space.define({"target": "entries", "operations": [rows, *uses]}, **head)

    checks = space.run().entry("A")["failed_checks"]

    assert [(each["message"], each["count"]) for each in checks] == [("id is empty", 1), ("day is empty", 2)]
    editor = Cast(space.workspace).client("editor")
    assert 'value="${which}"' in editor.get(f"/activities/{space.dtp().activities.get().pk}/?section=operations").text
    page = f"/templates/{space.workspace.templates.get().pk}/"
    assert 'value="${column} is empty"' in editor.get(page).text
    editor.post(page, {"revision": 1, "kind": "check", "text": "select 1", "message": "One", "severity": "error"})
    assert space.workspace.templates.get().versions.latest("number").document["check"] == {
        "query": "select 1",
        "message": "One",
    }
    with pytest.raises(Refusal, match=r"no parameter colum\. Did you mean"):
        space.define({"operations": [{"template": "filled", "version": 1, "arguments": {"colum": "id"}}]})
