"""What passes, what fails, and what is a mistake in the test."""

import pytest

from tasks.testing.findings import text_of
from tasks.testing.running import finished, start_tests
from tests.installation import wait_for
from tests.manual import DOCS, blocks_in
from tests.tasks.testing.running import problems_of, results_of
from workspaces.errors import Refusal
from workspaces.models import User

BODY = """
datasets:
  - {code: t, columns: {id: integer, amount: "numeric(12,2)", v: text, x: double, j: jsonb, at: timestamptz}}
  - {code: keyed, columns: {id: integer, day: date}, key: [id]}
  - {code: plan, columns: {n: integer}, typologies: [actual, budget]}
dtps:
  - code: main
    parameters: {divisor: {default: 1, type: number}}
    activities:
      - code: a
        target: t
        outputs: {n: {}, unset: {default: none}}
        operations:
          - insert: >
              select id, 7 / ${divisor} as amount, v, 0.1::float8 + 0.2 as x, '{"a": 1, "b": 2}' as j,
              '2026-03-01 12:00+01' as at from (values (1, null), (1, null), (2, ''), (3, 'null')) as rows (id, v)
          - sql: select setv('n', 7.00)
    tests:
"""


def with_tests(*tests):
    return BODY + "".join(f"      - {test}\n" for test in tests)


def test_rows_are_compared_by_value_in_any_order_with_duplicates_counted(make_space):
    row = """{amount: 7, x: 0.3, j: '{"b":2,"a":1}', at: 2026-03-01T11:00:00Z}"""
    space = make_space(
        with_tests(
            f"{{code: values, expect: {{t: [{row}, {row}, {row}, {row}]}}}}",
            "{code: outputs, expect_outputs: {a: {n: 7, unset: none}}}",
            '{code: nulls, expect: {t: [{id: 3, v: "null"}, {id: 1, v: null}, {id: 2, v: ""}, {id: 1}], keyed: []}}',
            "{code: count, expect: {t: [{}, {}, {}, {}]}}",
            "{code: fails, parameters: {divisor: 0}, expect_failure: division by zero, expect: {t: []}}",
            "{code: duplicate, expect: {t: [{id: 1}, {id: 2}, {id: 3}]}}",
            "{code: cell, expect: {t: [&one {id: 1, amount: 7}, *one, {id: 2, amount: 7.004}, {id: 3, amount: 7}]}}",
            "{code: output, expect_outputs: {a: {n: 8}}}",
            "{code: other_failure, parameters: {divisor: 0}, expect_failure: negative}",
            "{code: no_failure, expect_failure: negative}",
            "{code: unexpected_failure, parameters: {divisor: 0}}",
            "{code: bad_value, given: {keyed: [{id: 1}, {id: 2, day: 31.12.2026}]}}",
            "{code: same_key, given: {keyed: [{id: 1}, {id: 1}]}}",
        )
    )
    results = results_of(space)
    problems = problems_of(results)

    assert results.keys() - problems.keys() == {"values", "outputs", "nulls", "count", "fails"}, problems
    assert problems["duplicate"].splitlines() == [
        "The rows of t differ: 0 missing, 1 unexpected, 3 equal.",
        "  expected | actual",
        "  id       | id",
        "  (no row) | 1",
    ]
    assert problems["cell"].splitlines()[-1] == "  2   *7.004* | 2   *7.00*"
    assert results["duplicate"].findings[0]["actual"] == [{"id": "1"}, {"id": "1"}, {"id": "2"}, {"id": "3"}]
    assert problems["output"] == "The output n of a should be 8, but is 7.00."
    assert "It failed in another way. a: division by zero" in problems["other_failure"]
    assert problems["no_failure"] == "The run should fail with 'negative'. It succeeded."
    assert problems["unexpected_failure"].startswith("The run failed. a: division by zero")
    assert {code for code, each in results.items() if each.state == "invalid"} == {"bad_value", "same_key"}
    assert results["bad_value"].findings[0]["path"] == ["given", "keyed", 1, "day"]
    assert "(id)=(1)" in problems["same_key"]


def test_mistakes_are_refused_with_their_line(make_space):
    space = make_space(with_tests("{code: a, given: {keyed: [{id: 1, day: 2026-01-01}]}}"))
    line = len(with_tests("").splitlines()) + 2
    for keys, message in {
        "given: {keyd: []}": "There is no dataset keyd. Did you mean keyed",
        "expect: {t: [{amont: 1}]}": "The dataset t has no column amont",
        "given: {keyed: [{day: 2026-01-01}]}": "id is in the key of keyed",
        "given: {plan: [{n: 1}]}": "needs a typology: actual or budget",
        "parameters: {divisor: x}": "divisor",
        "date: 30.11.2026": "is not a date",
        "only: [b]": "There is no activity b",
        "globals: {no_such_global: 1}": "There is no global variable",
        "sources: [{activity: a}]": "loads from no upload",
        "expect_outputs: {a: {m: 1}}": "There is no output m",
    }.items():
        with pytest.raises(Refusal, match=f"Line {line}: .*{message}"):
            space.update(with_tests(f"{{code: a, {keys}}}"))

    # A test that a later change breaks stands in the way of nothing, but cannot pass.
    space.update("datasets: [{code: keyed, columns: {id: integer}}]")
    space.update("dtps: [{code: main, description: Changed}]")
    result = results_of(space)["a"]
    assert result.state == "invalid"
    assert "no column day" in text_of(result)
    changes = space.update("dtps: [{code: main, tests: [{code: b}]}]").changes
    assert changes == ["DTP main: added the test b.", "DTP main: removed the test a."]


def test_the_manuals_example_passes(make_space):
    example = blocks_in(DOCS / "testing.md", "yaml")[0].partition("workspace: shop\n")[2]
    results = results_of(make_space(example), "daily")
    assert (len(results), problems_of(results)) == (2, {})


def test_an_activity_that_loses_its_connection_counts_once(installation, make_space):
    space = make_space("""
datasets: [{code: t, columns: {n: integer}}]
dtps:
  - code: main
    activities:
      - {code: a, target: t, operations: [insert: select 1 as n, sql: select pg_advisory_xact_lock(7042)]}
    tests: [{code: once, given: {t: [{n: 5}]}, expect: {t: [{n: 5}, {n: 1}]}}]
""")
    waiting = "select pg_terminate_backend(pid, 60000) from pg_locks where objid = 7042 and not granted"
    with installation.connect("tierflow_data", "postgres") as data:
        data.execute("select pg_advisory_lock(7042)")
        started = start_tests(User.system(), space.dtp())
        wait_for(lambda: data.execute(waiting).rowcount)
    assert [each.state for each in finished(started)] == ["passed"]
