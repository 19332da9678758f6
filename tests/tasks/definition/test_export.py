import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tasks.definition.dtps import whole_document
from tasks.workspace_file.importing import import_workspace
from tests.cast import unique
from workspaces.models import User

BITS = [*" \n\t#:-|'\"\\{}[],&*é東\x85\u2028", "\r\n", "no", "007", "---", "${a}", "%%b%%", "${bizdate}", "$[yyyy]"]
TEXT = st.lists(st.sampled_from(BITS), max_size=8).map("".join)
NAME = st.sampled_from(["a", "b", "007", "no", "bizdate"])
PARAMETERS = st.dictionaries(
    NAME,
    st.fixed_dictionaries({}, optional={"value": TEXT, "insert_as": st.just("list")})
    | st.just({"type": "non_variable"}),
)
OPERATION = st.one_of(
    st.dictionaries(st.sampled_from(["sql", "python", "shell"]), TEXT, min_size=1, max_size=1),
    st.fixed_dictionaries({"check": st.fixed_dictionaries({"query": TEXT, "message": TEXT})}),
    st.builds(lambda text, name: {"set_variables": {"fields": [{"field": text, "variable": name}]}}, TEXT, NAME),
    st.sampled_from([{"template": "t"}, {"template": "t", "version": 2}]),
)
ACTIVITY = st.fixed_dictionaries(
    {
        "code": st.sampled_from(["..", "...", "$(x);`y`#%s", "007", "no", "-", "~", "[a]", "{a}", "&a", "!a", "@"]),
        "description": TEXT | st.dictionaries(st.sampled_from(["en", "no"]), TEXT),
        "level": st.integers(-1, 2),
        "condition": TEXT,
        "parameters": PARAMETERS,
        "outputs": st.dictionaries(NAME, st.fixed_dictionaries({}, optional={"default": TEXT})),
        "operations": st.lists(OPERATION, max_size=3),
    }
)
DTP = st.fixed_dictionaries(
    {
        "code": st.just("d"),
        "parameters": st.dictionaries(NAME, st.fixed_dictionaries({"default": TEXT, "choices": st.lists(TEXT)})),
        "loops": st.lists(st.fixed_dictionaries({"code": st.just("l"), "while": TEXT}), max_size=1),
        "activities": st.lists(ACTIVITY, max_size=4, unique_by=lambda activity: activity["code"]),
    }
)


def stored(desk):
    document = whole_document(desk.dtp())
    return document | {"activities": {activity["code"]: activity for activity in document["activities"]}}


@settings(derandomize=True, max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(dtp=DTP, code=TEXT, parameters=PARAMETERS)
def test_everything_survives_export_and_a_fresh_import(desk, dtp, code, parameters):
    def empty():
        desk.workspace.dtps.all().delete()
        desk.workspace.templates.all().delete()

    empty()
    old = {"code": "t", "version": 2, "sql": code, "parameters": parameters}
    templates = [{"code": "t", "version": 4, "shell": code, "earlier_versions": [old]}]
    file = {"tierflow": 1, "workspace": desk.code, "templates": templates, "dtps": [dtp]}
    import_workspace(User.system(), json.dumps(file))
    exported, before = desk.export(), stored(desk)
    assert import_workspace(User.system(), exported).changes == []
    empty()
    import_workspace(User.system(), exported)
    assert (desk.export(), stored(desk)) == (exported, before)


def test_it_is_readable_and_hides_controlled_values(desk):
    plain, controlled, secret = unique("a"), unique("b"), unique("c")
    desk.load(f"""
        globals:
          - {{name: {plain}, value: seen}}
          - {{name: {controlled}, value: hidden1, dev_value: hidden2, controlled: true}}
          - {{name: {secret}, value: hidden3, kind: secret}}
        dtps:
          - code: d
            activities: [{{code: a, operations: [shell: "echo ${{{plain}}}\\necho ${{{controlled}}} ${{{secret}}}\\n"]}}]
    """)  # noqa: E501
    exported = desk.export()
    assert "seen" in exported and f"name: {secret}" in exported and "hidden" not in exported
    assert "parameters" not in exported and f"- shell: |\n              echo ${{{plain}}}\n" in exported


def test_editing_an_exported_template_makes_a_new_version_once(desk):
    desk.load(
        "templates: [{code: t, sql: select 1}]\ndtps: [{code: d, activities: [{code: a, operations: [template: t]}]}]"
    )
    edited = desk.export().replace("select 1", "select 2")
    assert "saved version 2" in import_workspace(desk.editor, edited).changes[0]
    assert import_workspace(desk.editor, edited).changes == []
    assert desk.activity("a").document["operations"] == [{"template": "t", "version": 1}]
