import pytest

from tasks.definition import activities, dtps
from tasks.definition.history import differences, restore
from tasks.definition.store import last_change
from tasks.documents.errors import Conflict

START = """
dtps:
  - {code: d, activities: [{code: a, operations: [sql: "select 1\\nfrom log"]}, {code: b, after: [a]}, {code: c}]}
  - {code: e, activities: [{code: far, after: [d/a]}]}
"""


def test_a_change_contains_only_what_it_touched(desk):
    desk.load(START)
    document = {"code": "a", "operations": [{"sql": "select 2\nfrom log"}]}
    (difference,) = differences(activities.save_activity(desk.editor, desk.dtp(), "a", document, 1).change)
    assert (difference.code, difference.kind) == ("a", "changed")
    assert [line for line in difference.lines() if line[0] in "+-"] == ["-      select 1", "+      select 2"]


def test_restore_goes_to_any_point_as_a_new_change(desk):
    desk.load(START)
    dtp, editor, exports = desk.dtp(), desk.editor, [desk.export()]
    for edit in (
        lambda: activities.save_activity(editor, dtp, "a", {"code": "z"}, None),
        lambda: activities.delete_activity(editor, dtp, "c", None),
        lambda: dtps.save_dtp(editor, dtp, {"overlap_levels": True}, None),
        lambda: activities.save_activity(editor, dtp, "b", {"code": "a", "after": ["z"]}, None),
        lambda: activities.save_activity(editor, dtp, "z", {"code": "b"}, None),
    ):
        edit()
        exports.append(desk.export())
    with pytest.raises(Conflict):
        restore(editor, dtp, 1, 5)
    for number in (1, 6, 3, 5, 2, 4, 1):
        restore(editor, dtp, number, last_change(dtp))
        assert desk.export() == exports[number - 1]
    assert last_change(dtp) == 13
