import pytest

from tests.cast import unique
from tests.tasks.api.calling import Caller


@pytest.mark.parametrize(
    ("collection", "single", "first", "change"),
    [
        ("{home}/dtps", "dtps", {"code": "..", "loops": [{"code": "l", "while": "false"}]}, {"description": "New"}),
        ("{main}/activities", "activities", {"code": "$(x);#%s&+"}, {"level": 2}),
        ("{home}/templates", "templates", {"code": "..", "sql": "select 1"}, {"sql": "select 2"}),
        ("{home}/datasets", "datasets", {"code": "d", "columns": {"a": "text"}}, {"key": ["a"]}),
    ],
)
def test_create_find_save_conflict_and_delete(api, space, collection, single, first, change):
    collection = collection.format(home=space.home, main=space.main)
    made = api.post(collection, {"definition": first})
    (found,) = api.client.get(f"/api/v1/{collection}", {"code": first["code"]}).json()["items"]
    path = f"{single}/{found['id']}"
    assert api.get(path)["definition"] == made["definition"]
    assert made["definition"].items() >= first.items()
    assert "already" in api.send("POST", collection, {"definition": first}).json()["error"]

    saved = api.put(path, {"definition": first | change, "revision": made["revision"]})
    stale = api.refused(409, "PUT", path, {"definition": first, "revision": made["revision"]})
    assert (stale["stored"], stale["revision"]) == (saved["definition"], saved["revision"])
    assert api.get(path)["definition"].items() >= change.items()

    if single != "datasets":
        api.refused(409, "DELETE", f"{path}?revision={made['revision']}")
    api.succeed("DELETE", path)
    api.refused(404, "GET", path)


def test_a_save_keeps_the_contents_that_its_definition_leaves_out(api, space):
    work = {"code": "b", "level": 2, "operations": [{"sql": "select 1"}]}
    shape = {"code": "d", "columns": {"a": "text"}, "key": ["a"], "typologies": ["plan"]}
    activity = api.post(f"{space.main}/activities", {"definition": work})
    dataset = api.post(f"{space.home}/datasets", {"definition": shape})
    for path, change in {
        f"activities/{activity['id']}": {"description": "New"},
        space.main: {"description": "New"},
        f"datasets/{dataset['id']}": {"columns": {"a": "text", "b": "date"}},
    }.items():
        stored = api.get(path)
        edit = {"definition": {"code": stored["definition"]["code"], **change}, "revision": stored["revision"]}
        assert api.put(path, edit)["definition"] == stored["definition"] | change


def test_saving_an_activity_makes_the_whole_dtp_stale(api, space):
    before = api.get(space.main)
    saved = api.post(f"{space.main}/activities", {"definition": {"code": "b", "operations": [{"sql": "select ${x}"}]}})
    assert "x" in saved["warnings"][0]
    api.refused(409, "PUT", space.main, {key: before[key] for key in ("definition", "revision")})


def test_an_exported_file_imports_with_no_change(api, space):
    file = api.send("GET", f"{space.home}/file").content
    report = api.post("imports", file)
    assert (report["workspace"], report["changes"], report["warnings"]) == (space.code, [], [])


def test_a_plan_says_why_an_activity_waits(api, space):
    space.define({"code": "a"}, {"code": "b", "after": ["a"]}, {"code": "c"})
    nodes = api.post(f"{space.main}/plan")["blocks"][-1]["nodes"]
    assert [(node["code"], node["wave"]) for node in nodes] == [("a", 1), ("b", 2), ("c", 1)]
    assert nodes[1]["waits_for"] == [{"name": "a", "reason": "upstream"}]


def test_a_secret_keeps_its_value_through_a_save_and_a_conflict_hides_it(api):
    made = api.post("globals", {"definition": {"name": unique("key"), "kind": "secret", "value": "Hush4Now"}})
    path, edit = f"globals/{made['id']}", {"definition": made["definition"] | {"group": "erp"}, "revision": 1}
    assert api.put(path, edit)["definition"]["group"] == "erp"
    assert "Hush4Now" not in str([made, api.refused(409, "PUT", path, edit)])


def test_a_request_that_is_approved_shows_the_value_until_the_grant_ends(api, cast):
    name, editor = unique("rate"), Caller(cast.editor)
    path = f"globals/{api.post('globals', {'definition': {'name': name, 'value': '7', 'controlled': True}})['id']}"
    (asked,) = editor.post("requests", {"variables": [name], "until": "2999-01-01", "reason": "Tax"})["items"]
    assert "value" not in editor.get(path)["definition"]
    assert api.post(f"requests/{asked['id']}/decide", {"approve": True})["state"] == "approved"
    assert editor.get(path)["definition"]["value"] == "7"
    editor.succeed("DELETE", f"grants/{editor.items('grants')[0]['id']}")
    assert "value" not in editor.get(path)["definition"]
