from tasks.definition.reanalysis import refresh_analyses
from tasks.models import Activity
from tests.tasks.activities import on
from workspaces.models import SystemSettings

DATASETS = [{"code": code, "columns": {"n": "integer"}} for code in ("source", "copy")]


def test_a_new_analyser_reaches_saved_and_published_activities(make_space, installation):
    space = make_space({"mode": "dev_prod", "datasets": DATASETS})
    space.define(on("copy", {"insert": "select n from source"}))
    activity = Activity.objects.filter(dtp=space.dtp())
    right = activity.values("analyses", "uses").get()
    assert installation.cli("publish", space.code, "main").returncode == 0
    snapshot = space.dtp().snapshot
    snapshot.document = snapshot.document.replace('[null, "source"]', '[null, "misread"]')
    snapshot.save()
    activity.update(analyses={"operation 1 (insert)": [[], ["n"], False]}, uses=["target:copy"])
    SystemSettings.objects.update(analyser_version="earlier")
    refresh_analyses()
    assert activity.values("analyses", "uses").get() == right
    space.run(environment="prod")
