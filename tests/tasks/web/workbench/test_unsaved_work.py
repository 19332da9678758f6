"""What was typed survives whatever else changes before it is saved."""

from django.urls import reverse
from playwright.sync_api import expect

from tasks.definition.activities import delete_activity, save_activity
from tasks.definition.dtps import save_dtp
from tasks.definition.history import restore
from tasks.definition.store import last_change
from tests.cast import HTMX, unique
from tests.tasks.web.workbench.browsing import Bench, Form
from tests.tasks.web.workbench.test_in_browser import click

SOURCE = {"code": "A", "outputs": {"n": {}}, "operations": [{"sql": "select setv('n', 1)"}]}


def reader(source, **keys):
    parameters = {"n": {"type": "cross_node", "from": source, "output": "n"}}
    return {"code": "B", "after": [source], "parameters": parameters, "operations": [{"sql": "select '${n}'"}], **keys}


def replace_code(page, text):
    page.locator("#section-operations .editor").click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)


def test_an_open_form_follows_renames_and_still_notices_other_changes(bench):
    work = bench(SOURCE, reader("A", level=2), loops=[{"code": "twice", "count": "2"}])
    form, outdated = work.open("B"), work.open("B")
    save_activity(work.admin, work.dtp, "A", SOURCE | {"code": "first"}, None, {"n": "total"})
    save_dtp(work.admin, work.dtp, {"loops": [{"code": "again", "count": "2"}]}, None, {"twice": "again"})
    form.save({"operations.0.sql": "select '${n}', 'mine'", "operations.0.loop": "twice"})
    stored = work.stored("B")
    assert (stored["after"], stored["operations"]) == (["first"], [{"sql": "select '${n}', 'mine'", "loop": "again"}])
    assert stored["parameters"]["n"] == {"type": "cross_node", "from": "first", "output": "total"}
    assert outdated.submit().status == 409


def test_readers_in_other_dtps_follow_a_restore_back(bench):
    work = bench(SOURCE)
    work.space.define(reader("main/A"), dtp="other")
    before = last_change(work.dtp)
    save_activity(work.admin, work.dtp, "A", SOURCE, None, {"n": "m"})
    save_activity(work.admin, work.dtp, "A", work.stored() | {"code": "Z"}, None, {"m": "total"})
    renamed = last_change(work.dtp)
    for number, source, output in ((before, "main/A", "n"), (renamed, "main/Z", "total")):
        restore(work.admin, work.dtp, number, None)
        parameter = work.space.dtp("other").activities.get().document["parameters"]["n"]
        assert (parameter["from"], parameter["output"]) == (source, output)


def test_a_new_template_starts_at_version_1_and_two_first_saves_conflict(bench):
    work, code = bench({}), unique("t")
    url = (
        work.client("editor")
        .post(reverse("template_create", args=[work.workspace.code]), {"code": code, "kind": "sql"})
        .url
    )
    first, second = work.dialog(url), work.dialog(url)
    assert first.save({"text": "select 1"}).toast["text"] == "Saved version 1."
    assert second.submit({"text": "select 2"}).status == 409
    second.save()
    earlier = Form(work.client("editor"), f"{url}?version=1").save()
    assert (earlier.toast["text"], earlier.answer["HX-Replace-Url"]) == ("Saved version 3.", url)


def test_the_first_typologies_are_given_to_a_dataset_and_its_writers_at_once(make_space):
    space = make_space({"datasets": [{"code": "t", "columns": {"v": "text"}}]})
    work = Bench(space, {"target": "t", "operations": [{"insert": "select 'x' as v"}]})
    dataset = work.workspace.datasets.get()
    form = {"row": 0, "source": "v", "name": "v", "type": "text", "digits": "", "revision": dataset.revision}
    form["typologies"], url = "actual\nbudget", reverse("dataset_edit", args=[dataset.pk])
    question = work.client("editor").post(url, form, headers=HTMX)
    assert (question.status_code, "main/A" in question.text, "typology" in work.stored()) == (409, True, False)
    work.client("editor").post(url, form | {f"writer-{work.activity().pk}": "budget"})
    space.run()
    assert space.rows("select typology, v from t") == [("budget", "x")]


def test_choices_survive_in_the_browser_and_a_deleted_activity_is_saved_as_new(bench, page):
    parameters = {"floor": {"value": "100"}}
    work = bench({"parameters": parameters, "operations": [{"sql": "select ${floor}"}]})
    work.sign_in(page, "editor").goto(work.url() + "?section=operations&pane=1")
    value, kind = page.get_by_label("Value of floor", exact=True), page.get_by_label("Type of floor")
    value.fill("250")
    kind.select_option("non_variable")
    expect(value).to_have_count(0)
    kind.select_option("local")
    expect(value).to_have_value("250")

    replace_code(page, "select ${floor}, '${i}'")
    page.get_by_label("Type of i").select_option("non_variable")
    expect(page.get_by_text("stays in the code as typed")).to_be_visible()
    replace_code(page, "select 1")
    expect(page.get_by_label("Type of i")).to_have_count(0)
    replace_code(page, "select ${floor}, '${i}'")
    expect(page.get_by_text("stays in the code as typed")).to_be_visible()

    delete_activity(work.admin, work.dtp, "A", None)
    click(page, "Save")
    click(page, "Save as a new activity")
    expect(page.get_by_text("Saved A as a new activity.")).to_be_visible()
    assert work.stored()["parameters"] == {"floor": {"value": "250"}, "i": {"type": "non_variable"}}
