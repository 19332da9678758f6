import json

import pytest

from tasks.definition.activities import save_activity
from tasks.definition.templates import save_template
from tasks.documents.errors import DefinitionError
from workspaces.errors import Refusal
from workspaces.models import User


def define(desk, outputs=("old",), **keys):
    activity = {"code": "a", "target": "log", "outputs": {name: {"default": "0"} for name in outputs}, **keys}
    desk.load(f"dtps: [{{code: d, activities: [{json.dumps(activity)}]}}]")
    return desk.activity("a").document


def rename(desk, document, renames=None):
    return save_activity(desk.editor, desk.dtp(), "a", document, None, renames or {"old": "new"}).activity.document


@pytest.mark.parametrize(
    "operation",
    [
        {"sql": "select SETV ( '@' , 1), 'old', setv('older', 2)"},
        {"sql": "select public.setv(name => '@', value => 1)"},
        {"sql": "select setv(value := coalesce(1, 2) || ')', name := E'@'::text)"},
        {"sql": "do $$ begin perform setv($n$@$n$, 1); execute 'select setv(''@'', 2)'; end $$"},
        {"sql": "-- setv assigns it\nselect \"setv\"('@', 1)"},
        {"check": {"query": "select 1 where setv('@', 1) is null"}},
        {"set_variables": {"query": "select setv('@', 1) as x"}},
        {"update": {"set": {"n": "setv('@', 1)::integer"}, "where": "setv('@', 2) > ''"}},
        {"delete": "setv('@', 1) is null"},
        {"python": 'old = 1  # see setv\nsetv(name="@", value=old)'},
        {"python": "setv(\n    value=max([1, 2]),\n    name='@',\n)"},
        {"python": "list(query(\"select setv('@', 1)\"))"},
        {"shell": "setv '@' 1; setv \\\n  @ old # setv twice"},
        {"shell": "query \"select setv('@', 1)\""},
    ],
)
def test_a_rename_reaches_each_way_of_assigning(desk, operation):
    before, after = (json.loads(json.dumps(operation).replace("@", name)) for name in ("old", "new"))
    renamed = rename(desk, define(desk, operations=[before]))
    assert (list(renamed["outputs"]), renamed["operations"]) == (["new"], [after])


def test_a_rename_reaches_conditions_and_loadings(desk):
    call = "setv('{}', 1) > ''".format
    renamed = rename(desk, define(desk, condition=call("old"), loadings=[{"dataset": "orders", "where": call("old")}]))
    assert renamed["condition"] == renamed["loadings"][0]["where"] == call("new")


@pytest.mark.parametrize(
    "operation",
    [
        {"sql": "select 1;\nselect setv(name, 1) from (values ('old')) t(name)"},
        {"sql": "select 1;\nselect setv('ol' || 'd', 1)"},
        {"python": "for name in ['old']:\n    setv(name, 1)"},
        {"python": "import functools\nassign = setv\nassign('old', 1)"},
        {"shell": 'name=old\nsetv "$name" 1'},
    ],
)
def test_a_computed_name_refuses_the_rename_and_says_where(desk, operation):
    document = define(desk, operations=[operation])
    with pytest.raises(DefinitionError, match=r"line 2 of operation 1 \(\w+\) computes the name"):
        rename(desk, document)
    assert desk.activity("a").document == document


def test_a_computed_name_that_the_analyst_has_changed_lets_the_rename_through(desk):
    document = define(desk, operations=[{"sql": "select setv('${which}', 1)"}], parameters={"which": {"value": "old"}})
    with pytest.raises(DefinitionError, match="computes the name"):
        rename(desk, document)
    assert list(rename(desk, document | {"parameters": {"which": {"value": "new"}}})["outputs"]) == ["new"]


def test_an_output_that_a_template_assigns_is_renamed_together_with_the_template(desk):
    save_template(desk.editor, desk.workspace, {"code": "t", "sql": "select setv('old', 1)"}, None)
    document = define(desk, operations=[{"template": "t"}])
    with pytest.raises(DefinitionError, match="line 1 of version 1 of the template t assigns it"):
        rename(desk, document)
    save_template(desk.editor, desk.workspace, {"code": "t", "sql": "select setv('new', 1)"}, None)
    document["operations"] = [{"template": "t", "version": 2}]
    with pytest.raises(DefinitionError, match="Nothing assigns the output old"):
        save_activity(desk.editor, desk.dtp(), "a", document, None)
    assert list(rename(desk, document)["outputs"]) == ["new"]


def test_an_import_that_renames_the_output_alone_is_refused(desk):
    operations = [{"python": "setv(name='old', value=1)"}]
    define(desk, operations=operations)
    with pytest.raises(Refusal, match=r"Nothing assigns the output new: line 1 of operation 1 \(python\)"):
        define(desk, ["new"], operations=operations)


def test_two_outputs_swap_their_names_unless_the_code_changes_too(desk):
    document = define(desk, ["x", "y"], operations=[{"shell": "setv x 1; setv y 2"}])
    swapped, swap = [{"shell": "setv y 1; setv x 2"}], {"x": "y", "y": "x"}
    with pytest.raises(DefinitionError, match="Save the new names first"):
        rename(desk, document | {"operations": swapped}, swap)
    assert rename(desk, document, swap)["operations"] == swapped


def test_an_attempt_from_before_the_rename_never_yields_the_default(make_space):
    reader = {"code": "B", "after": ["A"], "operations": [{"sql": "select ${n}"}]}
    reader["parameters"] = {"n": {"type": "cross_node", "from": "A", "output": "old"}}
    writer = {"code": "A", "outputs": {"old": {"default": "0"}}, "operations": [{"sql": "select setv('old', 7)"}]}
    space = make_space("").define(writer, reader)
    space.run()
    save_activity(User.system(), space.dtp(), "A", writer, None, {"old": "new"})
    assert "Run A again" in space.fail(only=["B"])["error"]
    space.run(only=["A"])
    assert space.run(only=["B"]).entry("B")["parameters"]["n"]["value"] == "7"
