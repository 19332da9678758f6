"""Errors of structure are reported with their line and cause."""

import re

import pytest

AROUND = """
templates: [{code: fill, insert: select 1 as n}]
dtps:
  - code: other
    parameters: {region: {}}
    activities: [{code: far, outputs: {total: {}}}]
  - code: d
    loops: [{code: twice, count: 2}, {code: thrice, count: 3}]
    activities:
      - {code: first, outputs: {total: {}}}
      - {code: late, level: 3}
      - %s
"""
READ = "operations: [{sql: 'select ${n}'}]"


@pytest.mark.parametrize(
    ("activity", "message"),
    [
        ("{code: a, levle: 2}", "no key 'levle' here. Did you mean level"),
        ("{code: a, operations: [{check: {qurey: x}}]}", "Did you mean query"),
        ("{code: a, parameters: {n: {source: first}}}", "no key 'source'"),
        ("{code: a/b}", "'a/b' is not a valid code"),
        ("{level: 1}", "code is missing"),
        ("{code: a, level: high}", "level must be a whole number"),
        ("{code: a, after: first}", "after must be a list"),
        ("{code: a, description: {german: x}}", "not a language code"),
        ('{code: a, outputs: {n: {default: "\\0"}}}', r"U\+0000"),
        ("{code: first}", "first appears twice"),
        ("{code: a, target: ordrs}", "no dataset ordrs. Did you mean orders"),
        ("{code: a, target: plan}", "Choose a typology"),
        ("{code: a, target: plan, typology: actul}", "Did you mean actual"),
        ("{code: a, target: log, typology: actual}", "no typologies"),
        ("{code: a, empty: true}", "needs a target"),
        ("{code: a, operations: [{template: fill}]}", "needs a target"),
        ("{code: a, target: log, operations: [{merge: select 1}]}", "needs a key"),
        ("{code: a, operations: [{template: fil}]}", "Did you mean fill"),
        ("{code: a, target: log, operations: [{template: fill, version: 2}]}", "no version 2"),
        ("{code: a, reads: [theirs.pay]}", "must be shared"),
        ("{code: a, target: log, loadings: [{connection: erp, query: select 1}]}", "no connection erp"),
        ("{code: a, after: [frist]}", "Did you mean first"),
        ("{code: a, after: [late]}", "higher than"),
        ("{code: a, after: [a]}", "cycle: a → a"),
        ("{code: a, after: [other/near]}", "no upstream activity other/near"),
        ("{code: a, after: [d/first]}", "Write just first"),
        ("{code: a, parameters: {n: {type: cross_node, from: first, output: total}}}", "not a direct upstream"),
        ("{code: a, after: [first], parameters: {n: {type: cross_node, from: first, output: totl}}}", "mean total"),
        (f"{{code: a, parameters: {{n: {{type: global}}}}, {READ}}}", "no global variable n"),
        ("{code: a, call: {dtp: other}, operations: [{sql: select 1}]}", "calls a DTP has no"),
        ("{code: a, call: {dtp: othr}}", "Did you mean other"),
        ("{code: a, call: {dtp: other, parameters: {regoin: x}}}", "Did you mean region"),
        ("{code: a, call: {dtp: d}}", "Recursion"),
        ("{code: a, loop: twise}", "Did you mean twice"),
        ("{code: a, loop: twice, operations: [{sql: x, loop: twice}]}", "in the loop twice already"),
        ("{code: a, operations: [{sql: x, loop: twice}, {sql: x}, {sql: x, loop: twice}]}", "consecutive"),
        ("{code: a, distributed: true}", "not created with distributed"),
    ],
)
def test_in_an_activity(desk, activity, message):
    assert re.match(f"Line 13: .*{message}", desk.refusal(AROUND % activity))


@pytest.mark.parametrize(
    ("dtps", "message"),
    [
        ("{code: d}, {code: d}", "DTP d appears twice"),
        ("{code: d, loops: [{code: l, count: 1}, {code: l, count: 2}]}", "loop l appears twice"),
        ("{code: d, schedule: {cron: '0 0 30 2 *'}}", "impossible"),
        ("{code: d, schedule: {cron: '0 0 0 * * *'}}", "five fields"),
        (
            "{code: d, loops: [{code: l, count: 1}], "
            "activities: [{code: a, loop: l}, {code: b, after: [a]}, {code: c, loop: l, after: [b]}]}",
            "cycle: .*loop l",
        ),
        (
            "{code: d, loops: [{code: l, count: 1}], "
            "activities: [{code: a, loop: l}, {code: b, level: 2}, {code: c, loop: l, level: 3}]}",
            "cannot share them, but b",
        ),
        (
            "{code: d, activities: [{code: a}, {code: b, after: [e/a]}]}, "
            "{code: e, activities: [{code: a}, {code: b, after: [d/a]}]}",
            "wait for each other",
        ),
    ],
)
def test_in_a_dtp(desk, dtps, message):
    assert re.match(f"Line 3: .*{message}", desk.refusal(f"dtps: [{dtps}]"))


def test_calls_nest_fifty_deep(desk):
    calls = (f"{{code: d{n}, activities: [{{code: a, call: {{dtp: d{n + 1}}}}}]}}" for n in range(1, 51))
    desk.load(f"dtps: [{', '.join(calls)}, {{code: d51}}]")
    assert "deeper than 50" in desk.refusal("dtps: [{code: d0, activities: [{code: a, call: {dtp: d1}}]}]")
    assert "Recursion" in desk.refusal("dtps: [{code: d51, activities: [{code: a, call: {dtp: d1}}]}]")


@pytest.mark.parametrize(
    "other",
    [
        "{code: other, activities: [{code: far, outputs: {total: {}}}]}",
        "{code: other, parameters: {region: {}}, activities: [{code: far}]}",
        "{code: other, parameters: {region: {}}, activities: []}",
        "{code: other, parameters: {}}",
    ],
)
def test_what_another_dtp_depends_on_stays(desk, other):
    reader = f"{{code: a, after: [other/far], parameters: {{n: {{type: cross_node, from: other/far, output: total}}}}, {READ}}}"  # noqa: E501
    desk.load(AROUND % f"{reader}\n      - {{code: b, call: {{dtp: other, parameters: {{region: x}}}}}}")
    assert re.match("Line 3: This would break the activity d/[ab]", desk.refusal(f"dtps: [{other}]"))
