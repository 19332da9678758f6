from tasks.definition.activities import save_activity, unsaved_activity
from tasks.definition.templates import infer_template_parameters, save_template
from tests.cast import unique


def coded(text, **more):
    return {"code": "a", "operations": [{"sql": text}], **more}


def test_a_new_name_gets_its_type_by_the_rule(desk):
    plain, declared, below = unique("g"), unique("g"), unique("g")
    desk.load(f"""
        globals: [{{name: {plain}, value: 1}}, {{name: {declared}, value: 1}}, {{name: {below}, value: 1}}]
        dtps:
          - code: called
            activities: [{{code: a, operations: [set_variables: {{fields: [{{field: x, variable: {below}}}]}}]}}]
          - code: d
            parameters: {{{declared}: {{}}, {desk.code}: {{}}}}
            activities:
              - {{code: c, call: {{dtp: called}}}}
              - code: a
                operations:
                  - sql: select ${{{plain}}}, ${{{declared}}}, ${{{below}}}, ${{bizdate}}, ${{x}} from ${{{desk.code}}}.log
    """)  # noqa: E501
    assert desk.activity("a").document["parameters"] == {
        plain: {"type": "global"},
        declared: {},
        below: {},
        "bizdate": {"type": "global"},
        "x": {},
        desk.code: {"type": "workspace_name"},
    }
    assert desk.activity("a").uses == [f"global:{plain}", "reads:log"]


def test_choices_survive_edits_and_typed_values_are_not_lost(desk):
    desk.load("dtps: [{code: d, activities: [{code: a}]}]")
    chosen = {"i": {"type": "non_variable"}, "j": {"type": "non_variable"}, "typed": {"value": "7"}}
    save_activity(desk.editor, desk.dtp(), "a", coded("select '${i} ${j} ${typed}'", parameters=chosen), 1)
    edited = coded("select '${new} ${i}'")
    assert list(unsaved_activity(desk.dtp(), edited, "a")[1].parameters) == ["new", "i", "typed"]
    saved = save_activity(desk.editor, desk.dtp(), "a", edited, 2)
    assert saved.activity.document["parameters"] == {"new": {}, "i": chosen["i"], "typed": chosen["typed"]}


def test_a_later_global_does_not_change_an_existing_parameter(desk):
    name = unique("g")
    desk.load(f"dtps: [{{code: d, activities: [{{code: a, operations: [sql: 'select ${{{name}}}']}}]}}]")
    desk.load(f"globals: [{{name: {name}, value: 1}}]")
    saved = save_activity(desk.editor, desk.dtp(), "a", coded(f"select 1 + ${{{name}}}", parameters={}), 1)
    assert saved.activity.document["parameters"] == {name: {}}
    assert f"{name}: {{}}" in desk.export()


def test_a_later_global_does_not_replace_an_inherited_value_on_import(desk):
    inherited, lacking = unique("g"), unique("g")
    file = f"""
        dtps:
          - {{code: caller, parameters: {{{inherited}: {{default: 1}}}}, activities: [{{code: c, call: {{dtp: d}}}}]}}
          - {{code: d, activities: [{{code: a, operations: [sql: 'select ${{{inherited}}}, ${{{lacking}}}']}}]}}
    """
    desk.load(file)
    desk.load(f"globals: [{{name: {inherited}, value: 2}}, {{name: {lacking}, value: 2}}]")
    desk.load(file)
    assert desk.activity("a").document["parameters"] == {inherited: {}, lacking: {"type": "global"}}


def test_a_template_is_pinned_and_its_parameters_copied(desk):
    desk.load("""
        templates: [{code: t, sql: "select ${low}, ${high}", parameters: {low: {value: 1}, high: {value: 3}}}]
        dtps: [{code: d, activities: [{code: a, parameters: {high: {value: 4}}, operations: [template: t]}]}]
    """)
    stored = desk.activity("a").document
    assert stored["parameters"] == {"low": {"value": "1"}, "high": {"value": "4"}}
    save_template(desk.editor, desk.workspace, {"code": "t", "sql": "select ${low} + ${high}"}, 1)
    assert save_activity(desk.editor, desk.dtp(), "a", stored, 1).activity.document["operations"][0]["version"] == 1
    newer = save_activity(desk.editor, desk.dtp(), "a", stored | {"operations": [{"template": "t"}]}, 1).activity
    assert newer.document["operations"][0]["version"] == 2
    assert newer.document["parameters"] == {"low": {}, "high": {"value": "4"}}


def test_uses(desk):
    name = unique("g")
    desk.load(f"""
        globals: [{{name: {name}, value: 1}}]
        templates: [{{code: t, sql: select 1 from {desk.code}_reporting.plan}}]
        dtps:
          - {{code: e, activities: [{{code: far}}]}}
          - code: d
            loops: [{{code: l, while: "${{{name}}} < (select count(*) from log)"}}]
            activities:
              - code: a
                target: log
                after: [e/far]
                parameters: {{x: {{value: "${{{name}}}"}}}}
                loadings: [{{dataset: orders}}, {{file: later}}]
                operations: [template: t]
    """)
    expected = f"after:e/far file:later global:{name} reads:orders reads:plan target:log template:t"
    assert desk.activity("a").uses == expected.split()
    assert desk.dtp().uses == [f"global:{name}", "reads:log"]


def test_task_parameters_of_unsaved_code(desk):
    document = {"code": "t", "shell": "echo ${bizdate} ${low} ${new}", "parameters": {"low": {"value": "1"}}}
    found = {name: entry.document() for name, entry in infer_template_parameters(desk.workspace, document).items()}
    assert found == {"bizdate": {"type": "global"}, "low": {"value": "1"}, "new": {}}
