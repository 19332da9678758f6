"""Code and values with problems are saved, with a warning."""

import pytest

from tasks.definition.activities import create_activity
from tests.cast import unique

DTP = "dtps: [{code: d, parameters: {region: {default: north}}}]"


@pytest.mark.parametrize(
    ("operation", "message", "line"),
    [
        ({"insert": "select 1,\n  2 from from"}, "seems broken", 2),
        ({"delete": "n = = 1 and"}, "seems broken", 1),
        ({"insert": "select (1"}, "never closed", 1),
        ({"sql": "select 1;\n\ncommit"}, "controls the transaction", 3),
        ({"sql": "select\n'${yyyy-MM-dd}'"}, "in a Local", 2),
        ({"sql": "select\n'${regoin}'"}, "Did you mean region", 2),
        ({"python": "x = 1\nif x"}, "SyntaxError", 2),
        ({"insert": "select n from ordrs"}, "Did you mean orders", None),
        ({"update": {"set": {"m": "1"}}}, "no column m", None),
        ({"sql": "select 1;\nselect setv('totl', 1)"}, "Did you mean total", 2),
    ],
)
def test_in_code(desk, operation, message, line):
    desk.load(DTP)
    document = {"code": "a", "target": "log", "outputs": {"total": {}}, "operations": [operation]}
    saved = create_activity(desk.editor, desk.dtp(), document)
    (warning,) = saved.warnings
    assert message in warning.message
    assert (warning.place.path[:2], warning.line) == (("operations", 0), line)
    assert saved.activity.document["operations"] == [operation]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("{region: {value: south}}", "hides the DTP parameter"),
        ("{day: {value: '${yyyy-MM-dd+}'}}", "yyyy-MM-dd+"),
        ("{day: {value: 'in ${regoin}'}}", "Did you mean region"),
        ("{regoin: {type: non_variable}}", "No code uses it"),
        ("{region: {insert_as: sql}}", "Insert as sql"),
    ],
)
def test_in_a_value(desk, parameters, message):
    (warning,) = desk.load(f"""
        dtps:
          - code: d
            parameters: {{region: {{}}}}
            activities:
              - code: a
                parameters: {parameters}
                operations: [{{sql: "select '${{region}}'"}}]
    """).warnings
    assert warning.startswith("Line 8: DTP d, activity a, parameter ") and message in warning


@pytest.mark.parametrize("parameter", ["{default: west, choices: [north]}", "{default: west, type: number}"])
def test_a_default_that_does_not_fit(desk, parameter):
    (warning,) = desk.load(f"dtps: [{{code: d, parameters: {{p: {parameter}}}}}]").warnings
    assert "west" in warning


def test_a_secret_in_sql_and_a_missing_permission(desk):
    name = unique("g")
    desk.load(f"globals: [{{name: {name}, kind: secret, value: hush}}]\n{DTP}")
    saved = create_activity(desk.editor, desk.dtp(), {"code": "a", "operations": [{"sql": f"select '${{{name}}}'"}]})
    in_sql, lacking = (warning.message for warning in saved.warnings)
    assert "is a secret" in in_sql and "nobody can run" in lacking


def test_names_from_callers_loops_and_stored_variables_cause_no_warning(desk):
    report = desk.load("""
        dtps:
          - {code: top, parameters: {given: {}}, activities: [{code: a, call: {dtp: d}}]}
          - code: store
            activities: [{code: a, operations: [set_variables: {query: select 1 as x, fields: [{field: x, variable: MARK, scope: workspace}]}]}]
          - code: d
            loops: [{code: l, for_each: select n as item from log}]
            activities:
              - code: a
                loop: l
                parameters: {day: {value: "${yyyy-MM-dd-1} $[HH] ${given} $[0]"}}
                operations: [{sql: "select '${given} ${MARK} ${item} ${loop_index} ${bizdate} ${day}' -- ${gone}"}]
    """)  # noqa: E501
    assert report.warnings == []


def test_a_calls_timeout_does_not_reach_what_it_calls(desk):
    desk.load("dtps: [{code: d}, {code: inner}]")
    (warning,) = create_activity(
        desk.editor, desk.dtp(), {"code": "a", "call": {"dtp": "inner"}, "timeout": 5}
    ).warnings
    assert "activities of inner" in warning.message
