"""Runs need the permission of their account, and of whoever saved the activity."""

import pytest
from django.core.management import call_command

from variables.grants import grant, revoke


@pytest.mark.parametrize("way", ["call", "template"])
def test_both_the_starter_and_the_author_need_permission(cast, run, way):
    rate = cast.variable()
    sql = f"select '${{{rate}}}'"
    inner = {"code": "inner", "activities": [{"code": "A", "operations": [{"sql": sql}]}]}
    activity = {"call": {"dtp": "inner"}} if way == "call" else {"operations": [{"template": "shared"}]}
    main = {"code": "main", "activities": [{"code": "M", **activity}]}
    cast.define(cast.ben, templates=[{"code": "shared", "sql": sql}], dtps=[inner, main])
    for person, lacking in ((cast.ana, cast.ana), (cast.owner, cast.ben)):
        status, output = run("main", person)
        assert (status, rate.name in output, str(lacking) in output, "0.7319" in output) == (2, True, True, False)
    grant(cast.owner, [rate], cast.ben, None)
    assert run("main", cast.owner)[0] == 0
    revoke(cast.owner, rate, cast.ben)
    assert run("main", cast.owner)[0] == 2


def test_a_local_cannot_refer_to_a_controlled_global(cast, run):
    rate = cast.variable()
    activity = {"code": "A", "parameters": {"x": {"value": f"${{{rate}}}"}}, "operations": [{"sql": "select '${x}'"}]}
    cast.define(cast.ben, dtps=[{"code": "main", "activities": [activity]}])
    status, output = run("main", cast.owner)
    assert (status != 0, rate.name in output, "0.7319" in output) == (True, True, False)


def test_a_derived_value_needs_permission_too(cast, run):
    rate = cast.variable()
    source = {"code": "A", "outputs": {"v": {}}, "operations": [{"sql": f"select setv('v', '${{{rate}}}')"}]}
    cast.define(cast.owner, dtps=[{"code": "main", "activities": [source]}])
    consumer = {
        "code": "B",
        "after": ["A"],
        "parameters": {"v": {"type": "cross_node", "from": "A", "output": "v"}},
        "operations": [{"sql": "select '${v}'"}],
    }
    cast.define(cast.ben, dtps=[{"code": "main", "activities": [source, consumer]}])
    status, output = run("main", cast.owner)
    assert (status != 0, f"saved by {cast.ben}" in output) == (True, True)


@pytest.mark.parametrize("way", ["default", "loop"])
def test_editing_the_dtp_cannot_steer_a_derived_value_into_a_dataset(cast, run, capsys, way):
    rate = cast.variable()
    fields = [{"field": "v", "variable": "COPY", "scope": "workspace"}]
    store = {"code": "S", "operations": [{"set_variables": {"query": f"select '${{{rate}}}' as v", "fields": fields}}]}
    write = {"code": "W", "target": "t", "loop": "once", "operations": [{"insert": "select '${p}${item}' as v"}]}

    def main(default="a", loop="b"):
        loops = [{"code": "once", "for_each": f"select '{loop}' as item"}]
        return {"code": "main", "parameters": {"p": {"default": default}}, "loops": loops, "activities": [write]}

    cast.define(datasets=[{"code": "t", "columns": {"v": "text"}}])
    cast.define(cast.owner, dtps=[{"code": "store", "activities": [store]}, main()])
    assert run("store", cast.owner)[0] == run("main", cast.owner)[0] == 0
    cast.define(cast.ben, dtps=[main(**{way: "${COPY}"})])
    run("main", cast.owner)
    call_command("query", cast.tag, "select v from t", f"--as={cast.ben}")
    assert capsys.readouterr().out.split() == ["v", "ab"]
