import pytest

from tasks.definition.activities import save_activity
from tests.tasks.web.workbench.browsing import Bench
from workspaces.models import User

HOSTILE = '</textarea><i id=x>"&amp;'
EVERYTHING = {
    "code": "$(x);#%s",
    "description": {"en": HOSTILE, "de": "Summen"},
    "level": 2,
    "target": "totals",
    "typology": "actual",
    "slice": "region = '${region}'",
    "empty": True,
    "update_reporting": True,
    "reporting_filter": "amount > ${n}",
    "condition": "'${blank}${lines}' <> '${kept}'",
    "loop": "outer",
    "after": ["..", "fill/A"],
    "reads": ["orders"],
    "retries": 2,
    "timeout": 9,
    "parameters": {
        "n": {"type": "cross_node", "from": "..", "output": "n"},
        "blank": {"value": ""},
        "lines": {"value": "\none\ntwo"},
        "kept": {"type": "non_variable"},
        "007": {"value": "amount", "insert_as": "name"},
    },
    "outputs": {"9": {"default": ""}, "name": {"description": HOSTILE}},
    "loadings": [
        {"dataset": "orders", "where": "id > 1", "columns": {"amount": "${007}", "region": "upper(region)"}},
        {"file": "later"},
    ],
    "operations": [
        {"insert": f"\nselect '{HOSTILE}' as region\n", "loop": "inner"},
        {"update": {"set": {"region": "'x'", "amount": "1\n+ 2"}, "where": "true"}},
        {"delete": "amount is null"},
        {"check": {"query": "select 1", "message": HOSTILE}},
        {"sql": ""},
        {"python": "print(1)"},
        {"shell": "echo 1\necho 2\n"},
        {"template": "shared"},
        {"set_variables": {"query": "select 1 as a", "fields": [{"field": "a", "variable": "A", "default": ""}]}},
    ],
}
LOOPS = [{"code": "outer", "count": "2"}, {"code": "inner", "count": "2"}]


def test_opening_and_saving_changes_nothing_and_text_stays_text(bench):
    work = bench({"code": "..", "outputs": {"n": {}}}, EVERYTHING, loops=LOOPS)
    before, form = work.stored(EVERYTHING["code"]), work.open(EVERYTHING["code"])
    assert "<i id=x>" not in form.answer.text
    assert "data-dirty" not in form.press("redraw").text
    form.save()
    assert work.stored(EVERYTHING["code"]) == before
    assert work.dtp.changes.count() == 1


def test_properties_are_saved_and_a_rename_carries_references(bench):
    work = bench({}, {"code": "B", "after": ["A"], "level": 3})
    changes = {"code": "..", "description.en": "First", "target": "orders", "empty": "on", "reads.new": "totals"}
    form = work.open().save(changes)
    assert work.stored("..") == {
        "code": "..",
        "description": "First",
        "target": "orders",
        "empty": True,
        "reads": ["totals"],
    }
    assert work.stored("B")["after"] == [".."]
    assert form.toast == {"text": "Saved ...", "tone": "success"}


@pytest.mark.parametrize(
    ("field", "value", "invalid", "message"),
    [
        ("code", "a b", ["code"], "is not a valid code"),
        ("code", "B", ["code"], "already"),
        ("level", "high", ["level"], "whole number"),
        ("target", "totals", ["typology"], "Choose a typology"),
        ("after.new", "B", [], "higher than"),
        ("level", "9", [], "would break the activity main/B"),
        ("operations.0.sql", "\0", ["operations.0.sql"], "cannot be stored"),
        ("parameters.x.value", "v" * 259, ["parameters.x.value"], "258"),
        ("parameters.x.type", "cross_node", ["parameters.x.from"], "Choose the output that x reads"),
    ],
)
def test_an_error_appears_beside_its_field_and_keeps_what_was_typed(bench, field, value, invalid, message):
    work = bench({"operations": [{"sql": "select '${x}'"}]}, {"code": "B", "level": 2, "after": ["A"]})
    before, form = work.stored(), work.open().submit({field: value, "description.en": "Typed"})
    assert (form.status, form.invalid, form.values["description.en"]) == (422, invalid, "Typed")
    assert message in form.text and work.stored() == before


def test_a_stale_save_shows_both_versions_and_the_next_one_replaces(bench):
    work = bench({"operations": [{"sql": "select 1"}]})
    form = work.open()
    save_activity(User.system(), work.dtp, "A", {"code": "A", "operations": [{"sql": "select 'theirs'"}]}, None)
    form.submit({"operations.0.sql": "select 'mine'"})
    assert (form.status, form.values["operations.0.sql"]) == (409, "select 'mine'")
    assert "select 'theirs'" in form.text and "theirs" in str(work.stored())
    form.save()
    assert work.stored()["operations"] == [{"sql": "select 'mine'"}]


def test_broken_code_is_saved_with_a_warning_at_its_line(bench):
    form = bench({"operations": [{"sql": ""}]}).open().save({"operations.0.sql": "select 1,\r\n'${typo}'"})
    assert form.toast["tone"] == "warning" and "${typo}" in form.toast["text"]
    assert 'data-field="operations.0.sql" data-line="2"' in form.text


def test_a_viewer_gets_nothing_to_edit(bench):
    work = bench({"code": "..", "outputs": {"n": {}}}, EVERYTHING, loops=LOOPS)
    form = work.open(EVERYTHING["code"], "viewer")
    assert "Read-only" in form.text and 'name="do"' not in form.text and "Preview" not in form.text
    assert form.submit().status == 403


def test_production_is_not_edited(make_space):
    work = Bench(make_space({"mode": "dev_prod"}), {})
    pages = [work.client("admin").get(work.dtp_url(), {"env": env}).text for env in ("dev", "prod")]
    assert ['id="save"' in page for page in pages] == ["New activity" in page for page in pages] == [True, False]
    assert "Open it in development" in pages[1]


def test_the_distributed_switch_needs_the_setting_and_the_workspace(bench, settings):
    work = bench({})
    for setting, is_distributed in ((True, True), (False, True), (True, False)):
        settings.DISTRIBUTED, work.workspace.distributed = setting, is_distributed
        work.workspace.save(update_fields=["distributed"])
        assert ("on a distributed worker" in work.open().text) == (setting and is_distributed)
