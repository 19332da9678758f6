import pytest
from django.urls import reverse

from tests.cast import HTMX, client_of
from variables.globals import find_global
from variables.grants import grant
from variables.models import StoredVariable


def pages_of(user, variable):
    detail = reverse("global_detail", args=[variable.pk])
    urls = [f"{reverse('global_list')}?q={variable}", f"{reverse('search')}?q={variable}"]
    urls += [f"{detail}?tab={tab}" for tab in ("uses", "history", "access")]
    urls += [reverse(name, args=[variable.pk]) for name in ("global_edit", "global_control", "global_delete")]
    client = client_of(user)
    return "".join(client.get(url).text for url in urls)


def edit(user, variable, **changes):
    client, url = client_of(user), reverse("global_edit", args=[variable.pk])
    return client.post(url, client.get(url).context["form"].initial | changes)


def test_a_controlled_value_is_shown_only_with_permission(cast):
    rate = cast.variable(value="old-7319", dev_value="dev-7319")
    cast.save(rate, value="new-7319")
    assert "-7319" not in pages_of(cast.ana, rate)
    grant(cast.owner, [rate], cast.ana, None)
    assert all(f"{which}-7319" in pages_of(cast.ana, rate) for which in ("old", "dev", "new"))

    cast.save(rate, controlled=False, dev_value=None)
    pages = pages_of(cast.ben, rate)
    assert [f"{which}-7319" in pages for which in ("old", "dev", "new")] == [False, False, True]


def test_a_date_global_is_worked_out_only_with_permission(cast):
    day = cast.variable(kind="date", value="x$[yyyy]x")
    assert [f"x{cast.today.year}x" in pages_of(user, day) for user in (cast.owner, cast.ana)] == [True, False]


def test_a_secret_is_never_shown_again(cast):
    key = cast.variable(kind="secret", value="hunter2", dev_value="hunter3")
    pages = pages_of(cast.root, key)
    assert "hunter" not in pages
    assert key.history.get().value[:20] not in pages
    assert edit(cast.owner, key, group="keys").status_code == 302
    assert (cast.read(key), cast.read(key, development=True), key.history.count()) == ("hunter2", "hunter3", 1)


def test_someone_in_no_workspace_sees_no_global(cast):
    label = cast.variable(controlled=False)
    client = client_of(cast.outsider)
    assert client.get(reverse("global_detail", args=[label.pk])).status_code == 404
    assert not client.get(reverse("global_list")).context["variables"]


def test_creating(cast):
    data = {"name": f"new_{cast.tag}", "kind": "text", "value": " a\r\nb ", "controlled": "on"}
    assert client_of(cast.ana).post(reverse("global_create"), data).status_code == 403
    client = client_of(cast.owner)
    assert client.post(reverse("global_create"), data).status_code == 302
    created = find_global(data["name"])
    assert (cast.read(created), created.controlled) == (" a\nb ", True)
    for change, says in (
        ({"value": "x"}, "already"),
        ({"name": "a b"}, "not a valid variable name"),
        ({"name": "bizdate"}, "reserved"),
    ):
        answer = client.post(reverse("global_create"), data | change)
        assert (answer.status_code, says in answer.text) == (422, True)


def test_a_stale_save_shows_both_and_can_be_repeated(cast):
    rate = cast.variable()
    cast.save(rate, value="their-value")
    answer = edit(cast.owner, rate, revision=rate.revision, value="my-value")
    assert (answer.status_code, "their-value" in answer.text, "my-value" in answer.text) == (409, True, True)
    assert cast.read(rate) == "their-value"
    edit(cast.owner, rate, **answer.context["form"].data)
    assert cast.read(rate) == "my-value"


def test_turning_control_on_says_first_what_would_stop(cast):
    rate = cast.variable(controlled=False)
    cast.use(rate, by=cast.ben, code="by_ben")
    cast.use(rate, by=cast.owner, code="unharmed")
    cast.use(rate, by=cast.owner, code="called")
    nightly = {
        "code": "nightly",
        "schedule": {"cron": "0 0 29 2 *"},
        "activities": [{"code": "C", "call": {"dtp": "called"}}],
    }
    cast.define(dtps=[nightly, {"code": "defaults", "parameters": {"p": {"default": f"${{{rate}}}"}}}])
    grant(cast.owner, [rate], cast.ana, None)
    client, url = client_of(cast.owner), reverse("global_control", args=[rate.pk])
    answer = client.get(url, headers=HTMX)
    impact = answer.context["impact"]
    assert [use.label for use, _ in impact.stopped] == ["by_ben/A", "called/A", "defaults", "nightly/C"]
    assert impact.people == [cast.ben]
    assert f"saved by {cast.ben}" in answer.text
    assert not find_global(rate.name).controlled
    client.post(url, answer.context["form"].initial)
    assert find_global(rate.name).controlled


def test_uses_are_named_only_to_members(cast):
    rate = cast.variable(by=cast.root, owner=cast.outsider.username, controlled=False)
    cast.use(rate, by=cast.ben)
    assert "daily/A" in pages_of(cast.viewer, rate)
    pages = pages_of(cast.outsider, rate)
    assert "1 use in workspaces that you are not a member of" in pages
    assert "daily/A" not in pages


@pytest.mark.parametrize("view", ["global_edit", "global_control", "global_delete"])
def test_only_managers_change_a_global(cast, view):
    url = reverse(view, args=[cast.variable().pk])
    assert [client_of(user).post(url).status_code for user in (cast.ana, cast.outsider)] == [403, 404]


def test_the_variables_tab_hides_derived_values_and_lets_editors_delete(cast):
    rate = cast.variable()
    cast.use(rate)
    stored = {"workspace": cast.workspace, "environment": "prod"}
    StoredVariable.objects.create(name="OPEN", value="plain-value", **stored)
    derived = StoredVariable.objects.create(name="DERIVED", value="73.19", globals_used=[rate.name], **stored)
    for user, sees in ((cast.viewer, False), (cast.owner, True)):
        page = client_of(user).get(reverse("variable_list", args=[cast.tag])).text
        assert ("plain-value" in page, "73.19" in page) == (True, sees)
        page = client_of(user).get(reverse("variable_globals", args=[cast.tag])).text
        assert (rate.name in page, "0.7319" in page) == (True, sees)
    url = reverse("variable_delete", args=[derived.pk])
    assert [client_of(user).post(url).status_code for user in (cast.outsider, cast.viewer, cast.ana)] == [404, 403, 302]
    assert [each.name for each in cast.workspace.stored_variables.all()] == ["OPEN"]
