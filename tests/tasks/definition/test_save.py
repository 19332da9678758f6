from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from tasks.definition import activities, dtps, templates
from tasks.definition.store import last_change
from tasks.definition.uses import OutputUse, output_uses
from tasks.documents.errors import Conflict, DefinitionError, StillInUse
from tasks.models import Snapshot
from workspaces.accounts.members import set_actions
from workspaces.errors import Forbidden, NotFound, Refusal
from workspaces.models import AuditEvent
from workspaces.permissions import ROLES

LINKED = """
templates: [{code: t, sql: select 1}]
dtps:
  - code: d
    loops: [{code: l, count: 2}]
    activities:
      - {code: up, outputs: {n: {}}, operations: [sql: "select setv('n', 1), 'n'", shell: setv n 2]}
      - code: down
        after: [up]
        parameters: {x: {type: cross_node, from: up, output: n}}
        operations: [{sql: "select ${x}", loop: l}, template: t]
  - code: e
    activities:
      - code: far
        after: [d/up]
        parameters: {y: {type: cross_node, from: d/up, output: n}}
        operations: [sql: "select ${y}"]
"""


@pytest.fixture
def dtp(desk):
    desk.load(LINKED, desk.admin)
    return desk.dtp()


def test_a_stale_save_carries_the_stored_version(desk, dtp):
    activities.save_activity(desk.admin, dtp, "down", {"code": "down", "level": 2}, 1)
    with pytest.raises(Conflict) as conflict:
        activities.save_activity(desk.editor, dtp, "down", {"code": "down", "level": 3}, 1)
    assert (conflict.value.stored, conflict.value.revision) == ({"code": "down", "level": 2}, 2)
    for stale in (
        lambda: activities.delete_activity(desk.editor, dtp, "down", 1),
        lambda: activities.save_activity(desk.editor, dtp, "gone", {"code": "gone"}, 1),
        lambda: dtps.save_dtp(desk.editor, dtp, {}, 7),
        lambda: dtps.replace_dtp(desk.editor, dtp, {}, 1),
        lambda: templates.save_template(desk.editor, desk.workspace, {"code": "t", "sql": "x"}, 7),
    ):
        with pytest.raises(Conflict):
            stale()


def test_two_saves_at_once_cannot_each_make_half_a_cycle(desk):
    desk.load("dtps: [{code: d}, {code: e}]")

    def call(pair):
        try:
            return activities.create_activity(desk.editor, desk.dtp(pair[0]), {"code": "a", "call": {"dtp": pair[1]}})
        except DefinitionError:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(call, ["de", "ed"])).count(None) == 1


def test_a_save_takes_over_authorship_clears_the_snapshot_and_is_audited(desk, dtp):
    dtp.snapshot = Snapshot.objects.create(workspace=desk.workspace, code="d", document="{}", summary={})
    dtp.save()
    saved = activities.save_activity(desk.editor, dtp, "up", desk.activity("up").document, 1)
    assert (saved.change, saved.activity.saved_by, desk.dtp().snapshot) == (None, desk.editor, None)
    assert AuditEvent.objects.filter(actor=desk.editor, action="activity.save", detail="Changed up").exists()


def test_permissions(desk, dtp):
    with pytest.raises(NotFound):
        activities.create_activity(desk.outsider, dtp, {"code": "new"})
    with pytest.raises(Forbidden):
        activities.create_activity(desk.viewer, dtp, {"code": "new"})
    set_actions(dtp, desk.viewer, ROLES["editor"])
    activities.save_activity(desk.viewer, dtp, "up", desk.activity("up").document | {"code": "top"}, 1)
    with pytest.raises(Forbidden):
        activities.create_activity(desk.viewer, desk.dtp("e"), {"code": "new"})
    with pytest.raises(Forbidden):
        dtps.delete_dtp(desk.viewer, dtp)


def test_an_error_names_its_field(desk, dtp):
    for document, path in [
        ({"code": "up"}, ("code",)),
        ({"code": "a", "operations": [{"sql": "x"}, {"sql": "x", "loop": "no"}]}, ("operations", 1, "loop")),
        ({"code": "a", "outputs": {"a b": {}}}, ("outputs", "a b")),
    ]:
        with pytest.raises(DefinitionError) as fault:
            activities.create_activity(desk.editor, dtp, document)
        assert fault.value.place.path == path


def test_renaming_carries_references_along_but_not_authorship(desk, dtp):
    row = desk.activity("up")
    assert output_uses(row) == [OutputUse("n", "d", "down", "x"), OutputUse("n", "e", "far", "y")]
    saved = activities.save_activity(desk.editor, dtp, "up", row.document | {"code": "top"}, 1, {"n": "total"})
    assert saved.activity.pk == row.pk
    assert saved.activity.document["operations"] == [{"sql": "select setv('total', 1), 'n'"}, {"shell": "setv total 2"}]
    down, far = desk.activity("down"), desk.activity("far", "e")
    assert down.document["parameters"]["x"] == {"type": "cross_node", "from": "top", "output": "total"}
    assert far.document["parameters"]["y"] == {"type": "cross_node", "from": "d/top", "output": "total"}
    assert (far.uses, far.revision, far.saved_by, down.saved_by) == (["after:d/top"], 2, desk.admin, desk.admin)


def test_renaming_a_loop(desk, dtp):
    document = {"loops": [{"code": "twice", "count": "2"}]}
    with pytest.raises(StillInUse, match="d/down"):
        dtps.save_dtp(desk.editor, dtp, document, 1)
    dtps.save_dtp(desk.editor, dtp, document, 1, {"l": "twice"})
    down = desk.activity("down")
    assert (down.document["operations"][0]["loop"], down.saved_by) == ("twice", desk.admin)


def test_duplicate(desk, dtp):
    copy = activities.duplicate_activity(desk.editor, dtp, "down", "..").activity
    assert (copy.document, copy.saved_by) == (desk.activity("down").document | {"code": ".."}, desk.editor)


def test_deleting_waits_until_nothing_refers_to_it(desk, dtp):
    template = desk.workspace.templates.get()
    with pytest.raises(Refusal, match="d/down"):
        templates.delete_template(desk.editor, template)
    with pytest.raises(StillInUse, match="d/down"):
        activities.delete_activity(desk.editor, dtp, "up", 1)
    activities.delete_activity(desk.editor, dtp, "down", 1)
    templates.delete_template(desk.editor, template)
    with pytest.raises(StillInUse, match="e/far"):
        dtps.delete_dtp(desk.editor, dtp)
    dtps.delete_dtp(desk.editor, desk.dtp("e"))
    dtps.delete_dtp(desk.editor, dtp, last_change(dtp))
    assert not desk.workspace.dtps.exists() and not desk.workspace.templates.exists()


def test_a_template_gets_a_version_only_when_it_changed(desk, dtp):
    same = templates.save_template(desk.editor, desk.workspace, {"code": "t", "sql": "select 1"}, 1)
    other = templates.save_template(desk.editor, desk.workspace, {"code": "t", "sql": "commit"}, 1)
    assert (same.version.number, same.changed, other.version.number, len(other.warnings)) == (1, False, 2, 1)
