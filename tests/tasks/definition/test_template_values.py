import pytest

from tasks.definition.activities import save_activity
from tasks.definition.dtps import replace_dtp, whole_document
from tasks.definition.history import restore
from tasks.definition.templates import save_template

FILE = """
    templates:
      - code: first
        sql: select ${low}, ${high}, ${plain}, ${gone}, ${mine}, ${reset}, ${shape}
        parameters:
          {low: {value: 1}, high: {value: 2}, gone: {value: 3}, mine: {value: 4}, reset: {value: 5}, shape: {value: a}}
    dtps:
      - code: d
        activities:
          - code: a
            parameters: {high: {value: 99}, shape: {value: a, insert_as: name}}
            operations: [template: first, sql: "select ${mine}"]
"""
CHANGED = {
    "sql": "select ${low}, ${high}, ${plain}, ${reset}, ${shape}",
    "parameters": {"low": {"value": "10"}, "high": {"value": "20"}, "plain": {"value": "30"}, "shape": {"value": "b"}},
}
FOLLOWED = {
    "low": {"value": "10"},
    "high": {"value": "99"},
    "plain": {"value": "30"},
    "reset": {},
    "shape": {"value": "b", "insert_as": "name"},
    "mine": {"value": "4"},
}


@pytest.fixture(params=["first", "second"], ids=["another version", "another template"])
def edited(request, desk):
    """The stored activity's document, with only its template changed."""
    desk.load(FILE)
    save_template(desk.editor, desk.workspace, {"code": request.param, **CHANGED}, None)
    document = desk.activity("a").document
    return document | {"operations": [{"template": request.param}, document["operations"][1]]}


def test_values_that_were_not_overridden_follow_when_an_activity_is_saved(desk, edited):
    saved = save_activity(desk.editor, desk.dtp(), "a", edited, None)
    assert saved.activity.document["parameters"] == FOLLOWED
    assert not [warning for warning in saved.warnings if "left out" in warning.message]


def test_they_follow_where_the_document_lists_no_parameters(desk, edited):
    del edited["parameters"]
    assert save_activity(desk.editor, desk.dtp(), "a", edited, None).activity.document["parameters"] == FOLLOWED


def test_they_follow_when_the_dtp_is_replaced_and_go_back_with_a_restore(desk, edited):
    before = desk.activity("a").document
    replace_dtp(desk.editor, desk.dtp(), whole_document(desk.dtp()) | {"activities": [edited]}, None)
    assert desk.activity("a").document["parameters"] == FOLLOWED
    restore(desk.editor, desk.dtp(), 1, None)
    assert desk.activity("a").document == before


def test_the_old_values_can_be_kept(desk, edited):
    saved = save_activity(desk.editor, desk.dtp(), "a", edited, None, follow_templates=False)
    assert saved.activity.document["parameters"]["low"] == {"value": "1"}


def test_a_name_that_two_templates_disagree_about_must_be_set(desk):
    file = """
        templates:
          - {code: low, sql: "select ${floor}", parameters: {floor: {value: 1}}}
          - {code: high, sql: "select ${floor}", parameters: {floor: {value: 9}}}
        dtps: [{code: d, activities: [{code: a, operations: [template: low, template: high], parameters: {%s}}]}]
    """
    assert "give floor different values" in desk.refusal(file % "")
    desk.load(file % "floor: {value: 1}")
    assert desk.export().count("floor:") == 3


def test_an_import_takes_the_new_version_s_values_for_the_names_that_it_does_not_list(desk):
    desk.load(FILE)
    desk.load(FILE.replace("low: {value: 1}, high: {value: 2}", "low: {value: 10}, high: {value: 20}"))
    parameters = desk.activity("a").document["parameters"]
    assert (parameters["low"], parameters["high"]) == ({"value": "10"}, {"value": "99"})
