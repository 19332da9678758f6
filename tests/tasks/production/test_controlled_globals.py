"""Users cannot gain permissions through the production account."""

import pytest

from tasks.production.publishing import next_release, publish
from tasks.production.schedules import set_paused
from tests.cast import Cast, unique
from tests.tasks.production.clock import scheduled, tick
from tests.tasks.production.conftest import NEVER, logged, note
from variables.globals import find_global
from variables.grants import grant
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User

DAILY = "0 2 * * *"


def controlled(space, granted=True):
    name = unique("rate")
    space.update({"globals": [{"name": name, "value": "4711", "controlled": True}]})
    if granted:
        grant(User.system(), [find_global(name)], space.workspace, None)
    return name


def as_editor(space, editor, **dtp):
    space.update({"dtps": [{"code": "main", **dtp}]}, editor)


def only_run(space):
    [run] = tick(space, "2046-03-01T02:00")
    return space.wait(run)


def test_a_scheduled_run_needs_the_production_accounts_permission(space):
    name = controlled(space, granted=False)
    assert "production account" in only_run(scheduled(space, DAILY, note(f"${{{name}}}")))["error"]


def test_scheduling_requires_the_same_permissions_as_running(space):
    name, cast = controlled(space), Cast(space.workspace)
    space.define(note(f"${{{name}}}"), dtp="inner")
    with pytest.raises(Forbidden, match=f"lacks permission to use {name}, so cannot schedule"):
        as_editor(space, cast.editor, schedule={"cron": NEVER}, activities=[{"code": "A", "call": {"dtp": "inner"}}])
    scheduled(space, DAILY, {"call": {"dtp": "inner"}})
    assert (only_run(space)["state"], logged(space)) == ("succeeded", ["4711"])
    set_paused(cast.operator, space.dtp(), True)
    with pytest.raises(Forbidden):
        set_paused(cast.operator, space.dtp(), False)


def test_adding_a_call_to_a_scheduled_dtp_requires_them_too(space):
    name, editor = controlled(space), Cast(space.workspace).editor
    scheduled(space.define(note(f"${{{name}}}"), dtp="inner"), DAILY)
    as_editor(space, editor, schedule={"cron": DAILY}, activities=[{"code": "A", "call": {"dtp": "inner"}}])
    assert f"last saved by {editor}" in only_run(space)["error"]
    assert logged(space) == []


@pytest.mark.parametrize(
    ("taker", "loops"),
    [
        (note("${n}", after=["A"], parameters={"n": {"type": "cross_node", "from": "A", "output": "n"}}), []),
        (note("${KEPT}"), []),
        (note("${v}", loop="each"), [{"code": "each", "for_each": "select '${KEPT}' as v"}]),
    ],
    ids=["output", "variable", "loop"],
)
def test_a_derived_value_cannot_be_picked_up_in_a_scheduled_run(space, taker, loops):
    name, editor = controlled(space), Cast(space.workspace).editor
    keep = {"name": "Keep", "query": f"select '${{{name}}}' as v", "fields": [{"field": "v", "variable": "KEPT"}]}
    operations = [{"sql": f"select setv('n', '${{{name}}}')"}, {"set_variables": keep}]
    holder = {"code": "A", "outputs": {"n": {}}, "operations": operations}
    scheduled(space, DAILY, holder)
    activities = [holder, taker | {"code": "B", "level": 2}]
    as_editor(space, editor, schedule={"cron": DAILY}, loops=loops, activities=activities)
    result = only_run(space)
    assert (result.states["A"], f"{editor}, who lacks permission" in result["error"]) == ("succeeded", True)
    assert logged(space) == []


def test_publishing_checks_the_production_account_and_the_authors(shop):
    name, editor = controlled(shop, granted=False), Cast(shop.workspace).editor
    as_editor(shop, editor, activities=[note(f"${{{name}}}", code="A")])
    assert next_release(shop.dtp()).denied_to_production == [name]
    with pytest.raises(Refusal, match=f"production account.*{editor} saved work that uses {name}"):
        publish(User.system(), shop.dtp())
    grant(User.system(), [find_global(name)], shop.workspace, None)
    shop.define(note(f"is ${{{name}}}"))
    publish(User.system(), shop.dtp())
    shop.run(environment="prod", actor=editor)
    assert logged(shop, environment="prod") == ["is 4711"]
