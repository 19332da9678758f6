from datetime import timedelta

from django.utils import timezone

from tests.cast import unique
from tests.tasks.web.workbench.browsing import Fields
from variables.globals import find_global
from variables.grants import grant
from workspaces.models import User

READER = {
    "code": "B",
    "after": ["A"],
    "operations": [{"sql": "select ${n}"}],
    "parameters": {"n": {"type": "cross_node", "from": "A", "output": "n"}},
}


def test_parameters_appear_as_they_are_typed_with_a_new_name_s_type(bench):
    work = bench({"operations": [{"sql": ""}]})
    code = f"select '${{x}}', ${{bizdate}} from ${{{work.workspace.code}}}.orders -- ${{not_this}}"
    found = Fields(work.open().check({"operations.0.sql": code, "level": "not yet a number"})).values
    assert [value for name, value in found.items() if name.endswith(".type")] == ["local", "global", "workspace_name"]


def test_a_local_shows_its_value_today_and_when_it_hides_a_dtp_parameter(bench):
    form = bench({"operations": [{"sql": "select '${x}'"}]}, parameters={"x": {"default": "north"}}).open()
    assert "Today: <code>north</code>" in form.text
    found = form.check({"parameters.x.value": "$[yyyy+1]"})
    assert f"Today: <code>{timezone.now().date().year + 1}</code>" in found and "hides the DTP parameter x" in found


def test_modify_parameter_type_changes_those_that_are_ticked(bench):
    work = bench({"operations": [{"shell": "echo ${a} ${b} ${c}"}]})
    ticked = {"parameters.a.selected": "on", "parameters.c.selected": "on"}
    work.open().press("retype parameters non_variable", ticked).save()
    assert [each.get("type") for each in work.stored()["parameters"].values()] == ["non_variable", None, "non_variable"]


def test_cross_node_offers_the_outputs_of_direct_upstreams(bench):
    work = bench({"outputs": {"n": {}}}, {"code": "C", "outputs": {"m": {}}}, READER | {"parameters": {}})
    form = work.open("B").press("redraw", {"parameters.n.type": "cross_node"})
    assert "A › n" in form.text and "C › m" not in form.text
    form.save({"parameters.n.from": "A:n"})
    assert work.stored("B")["parameters"] == READER["parameters"]


def test_deleting_outputs_says_who_still_uses_them(bench):
    form = bench({"outputs": {"n": {}, "spare": {}}}, READER).open()
    form.press("delete_outputs outputs", {"outputs.0.selected": "on", "outputs.1.selected": "on"})
    assert "n is still used by main/B" in form.text and "spare" not in form.values.values()


def test_renaming_an_output_carries_its_references_and_two_cannot_share_a_name(bench):
    work = bench({"outputs": {"n": {}}, "operations": [{"sql": "select setv('n', 1)"}]}, READER)
    form = work.open().press("add outputs")
    assert form.submit({"outputs.1.name": "n"}).invalid == ["outputs.1.name"]
    form.save({"outputs.0.name": "rows", "outputs.1.name": ""})
    assert form.values["operations.0.sql"] == "select setv('rows', 1)"
    assert work.stored("B")["parameters"]["n"]["output"] == "rows"


def test_a_controlled_value_is_locked_until_it_is_granted_and_a_secret_is_never_shown(bench, shop):
    rate, key = unique("rate"), unique("key")
    secret = {"name": key, "kind": "secret", "value": "hunter2"}
    shop.update({"globals": [{"name": rate, "value": "0.8765", "controlled": True}, secret]})
    operations = [
        {"sql": f"select ${{{rate}}} as rate"},
        {"shell": f"echo ${{{key}}}"},
        {"sql": f"select '${{{key}}}'"},
    ]
    work = bench({"operations": operations})
    shop.workspace.stored_variables.create(environment="prod", name=rate[1:], value="0.8765", globals_used=[rate])

    def all_that_is_shown():
        form = work.open()
        tried = {"operations.0.sql": f"select '${{{rate[1:]}}}', '${{x}}'", "parameters.x.type": "local"}
        tried["parameters.x.value"] = f"${{{rate[1:]}}}"
        previews = [form.preview(f"operations.{number}") for number in range(3)]
        return "".join([form.text, form.check(tried), form.preview("operations.0", tried), *previews])

    locked = all_that_is_shown()
    assert "0.8765" not in locked and "hunter2" not in locked
    assert f"?variable={rate}&workspace={shop.code}&activity={work.activity().pk}" in locked
    grant(User.system(), [find_global(rate), find_global(key)], work.editor, timezone.now().date() + timedelta(days=2))
    granted = all_that_is_shown()
    assert "0.8765" in granted and "hunter2" not in granted and "Request Permissions" not in granted
