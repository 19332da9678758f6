"""A name that a user chose must never be confused with a method of the mapping that contains it."""

import re

from django.conf import settings
from django.urls import reverse

from tests.tasks.web.workbench.browsing import Bench

NAMES = ("items", "keys", "values", "get", "name", "expression")
TAG = re.compile(r"\{[{%].*?[%}]\}")
MAPPING_METHOD = re.compile(r"\w\.(items|keys|values)\b")


def test_no_template_calls_a_method_of_a_mapping():
    found = [
        f"{path.name}: {tag}"
        for path in (settings.BASE_DIR / "templates").rglob("*")
        if path.is_file()
        for tag in TAG.findall(path.read_text())
        if MAPPING_METHOD.search(tag)
    ]
    assert found == [], "Write mapping|items."


def test_pages_show_columns_parameters_and_outputs_that_are_named_like_methods(make_space):
    columns = dict.fromkeys(NAMES, "text")
    space = make_space({"datasets": [{"code": code, "columns": columns} for code in ("items", "keys")]})
    activity = {
        "code": "items",
        "target": "items",
        "loadings": [{"dataset": "keys"}],
        "outputs": {name: {} for name in NAMES},
        "operations": [{"sql": f"select setv('{name}', '${{{name}}}')"} for name in NAMES],
    }
    work = Bench(space, activity, parameters={name: {"default": f"my {name}"} for name in NAMES})
    run = space.run().run
    dataset = work.workspace.datasets.get(code="items")
    pages = [
        work.url("items"),
        work.dtp_url("run_launch"),
        *(reverse(name, args=[dataset.pk]) for name in ("dataset_detail", "dataset_columns", "dataset_edit")),
        reverse("run_detail", args=[run.pk]),
    ]
    for url in pages:
        answer = work.client("editor").get(url)
        assert answer.status_code == 200 and "keys" in answer.text, url
    before = work.stored("items")
    work.open("items").save()
    assert work.stored("items") == before
