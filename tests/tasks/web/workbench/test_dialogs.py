from django.urls import reverse

from tests.cast import unique


def test_a_dtp_is_created_and_deleted(bench):
    work = bench({})
    form = work.dialog(reverse("dtp_create", args=[work.workspace.code]))
    assert form.submit({"code": "main"}).invalid == ["code"]
    form.save({"code": "..", "description": "Dots"})
    dtp = work.space.dtp("..")
    assert form.answer["HX-Redirect"] == reverse("dtp_detail", args=[dtp.pk])
    assert "No activities yet" in form.client.get(form.answer["HX-Redirect"]).text
    work.dialog(reverse("dtp_delete", args=[dtp.pk])).save()
    assert not work.workspace.dtps.filter(code="..").exists()


def test_dtp_properties_leave_loops_and_schedule_alone(bench):
    kept = {"loops": [{"code": "twice", "count": "2"}], "schedule": {"cron": "0 0 29 2 *"}}
    work = bench({}, parameters={"old": {"default": "a", "choices": ["", "a"]}}, **kept)
    form = work.dialog(work.dtp_url("dtp_edit")).press("add parameters")
    assert form.submit({"parameters.1.name": "a b"}).invalid == ["parameters.1.name"]
    new = {"parameters.1.name": "new", "parameters.1.default": "x", "parameters.1.choices": "x\r\ny\r\n"}
    form.save(new | {"overlap_levels": "on"})
    parameters = {"old": {"default": "a", "choices": ["", "a"]}, "new": {"default": "x", "choices": ["x", "y"]}}
    assert work.space.dtp().document == {"code": "main", "parameters": parameters, "overlap_levels": True} | kept


def test_stale_dtp_properties_show_both_versions(bench):
    work = bench({})
    mine, theirs = (work.dialog(work.dtp_url("dtp_edit")) for _ in range(2))
    theirs.save({"description.en": "Theirs"})
    assert mine.submit({"description.en": "Mine"}).status == 409
    assert "Theirs" in mine.text and mine.values["description.en"] == "Mine"


def test_an_activity_is_added_duplicated_and_deleted(bench):
    work = bench({"level": 3})
    form = work.dialog(work.dtp_url("activity_create"))
    assert form.submit({"code": "A"}).invalid == ["code"]
    form.save({"code": "$(x);#%s", "target": "totals:actual"})
    work.dialog(work.url("$(x);#%s", "activity_duplicate")).save({"code": ".."})
    work.dialog(work.url("$(x);#%s", "activity_delete")).save()
    assert work.stored("..") == {"code": "..", "level": 3, "target": "totals", "typology": "actual"}
    assert work.dtp.activities.count() == 2


def test_an_upstream_cannot_be_deleted(bench):
    work = bench({}, {"code": "B", "after": ["A"]})
    assert "main/B" in work.dialog(work.url("A", "activity_delete")).submit().text
    assert work.dtp.activities.count() == 2


def test_a_loop_is_created_joined_renamed_and_deleted(bench):
    work = bench({"operations": [{"sql": "select 1"}]})
    url, deletion = work.dtp_url("dtp_loop"), work.dtp_url("dtp_loop_delete")
    form = work.dialog(url)
    assert form.submit({"code": "..", "kind": "while"}).invalid == ["while"]
    form.save({"while": "false", "max_passes": "5"})
    work.open().save({"operations.0.loop": ".."})
    work.dialog(f"{url}?loop=..").save({"code": "drain"})
    assert work.space.dtp().document["loops"] == [{"code": "drain", "while": "false", "max_passes": 5}]
    assert work.stored()["operations"][0]["loop"] == "drain"
    assert work.dialog(f"{deletion}?loop=drain").submit().status == 422
    work.open().save({"operations.0.loop": ""})
    work.dialog(f"{deletion}?loop=drain").save()
    assert "loops" not in work.space.dtp().document


def test_a_change_shows_its_difference_and_an_earlier_one_is_restored(bench):
    work = bench({"description": "Before"})
    work.open().save({"description.en": "<b>After"})
    page = work.client("editor").get(work.dtp_url("dtp_changes")).text
    assert "description: Before" in page and "&lt;b&gt;After" in page and ">Restore<" not in page
    work.dialog(reverse("dtp_restore", args=[work.dtp.changes.get(number=1).pk])).save()
    assert work.stored()["description"] == "Before"


def test_a_template_gets_versions_and_task_parameters(bench):
    work, code = bench({}), unique("$(x)")
    created = work.dialog(reverse("template_create", args=[work.workspace.code])).save({"code": code, "kind": "sql"})
    form, stale = (work.dialog(created.answer["HX-Redirect"]) for _ in range(2))
    form.press("redraw", {"text": "select ${floor}, ${other}"}).save({"parameters.floor.value": "100"})
    template = work.workspace.templates.get(code=code)
    assert template.versions.get(number=1).document["parameters"] == {"floor": {"value": "100"}}
    assert form.save().toast["text"] == "Nothing has changed."
    assert 'data-field="text" data-line="2"' in form.check({"text": "select 1;\ncommit"})
    assert stale.submit({"text": "select 'mine'"}).status == 409 and "${floor}" in stale.text
    assert code in form.client.get(reverse("template_list", args=[work.workspace.code])).text
    work.dialog(reverse("template_delete", args=[template.pk])).save()
    assert not work.workspace.templates.filter(code=code).exists()
