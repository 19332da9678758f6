import pytest

NEVER = "0 0 29 2 *"
"""A schedule that is not due while a test runs."""
DAY = {"day": {"value": "${yyyy-MM-dd}"}}
DATASETS = [{"code": "log", "columns": {"n": "integer", "v": "text"}}, {"code": "broken", "columns": {"day": "text"}}]


def note(text="${day}", **activity):
    """An activity that appends the text to the log, which keeps the order of runs."""
    insert = f"select (select count(*) from log) as n, '{text}' as v"
    parameters = (DAY if "${day}" in text else {}) | activity.pop("parameters", {})
    return {"target": "log", "parameters": parameters, "operations": [{"insert": insert}], **activity}


def producer(**activity):
    """Return an activity whose output `n` is the business date."""
    operations = [{"sql": "select setv('n', '${day}')"}]
    return {"outputs": {"n": {"default": "none"}}, "parameters": DAY, "operations": operations, **activity}


def reader(source, **activity):
    """Return an activity that logs the producer's output and the hour of its own slot."""
    parameters = {"n": {"type": "cross_node", "from": source, "output": "n"}, "hour": {"value": "$[HH]"}}
    return note("${n} ${hour}", after=[source], parameters=parameters, **activity)


def failing():
    """Properties of an activity that fails on the days in the dataset `broken`."""
    return {"condition": "1 / (select (count(*) = 0)::int from broken where day = '${day}') = 1"}


def logged(space, **options):
    return space.column("select v from log order by n", **options)


@pytest.fixture
def space(make_space):
    return make_space({"timezone": "Europe/Berlin", "datasets": DATASETS})


@pytest.fixture
def shop(make_space):
    return make_space({"mode": "dev_prod", "datasets": DATASETS})
