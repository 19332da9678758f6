import pytest

DAY = {"day": {"value": "${yyyy-MM-dd}"}}
DATASETS = [{"code": "log", "columns": {"n": "integer", "v": "text"}}, {"code": "broken", "columns": {"day": "text"}}]


def note(text="${day}", **activity):
    """An activity that appends the text to the log, which keeps the order of runs."""
    insert = f"select (select count(*) from log) as n, '{text}' as v"
    parameters = (DAY if "${day}" in text else {}) | activity.pop("parameters", {})
    return {"target": "log", "parameters": parameters, "operations": [{"insert": insert}], **activity}


def logged(space, **options):
    return space.column("select v from log order by n", **options)


@pytest.fixture
def space(make_space):
    return make_space({"timezone": "Europe/Berlin", "datasets": DATASETS})


@pytest.fixture
def shop(make_space):
    return make_space({"mode": "dev_prod", "datasets": DATASETS})
