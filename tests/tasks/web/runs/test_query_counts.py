from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from tasks.models import Run
from tests.tasks.web.runs.world import World, step_of, url


def counts(space, size):
    plain = [{"code": f"a{n}", "level": 1 + n % 2} for n in range(size)]
    world = World(space.define(*plain, {"loop": "each", "level": 3}, loops=[{"code": "each", "count": str(size)}]))
    fields = Run.objects.values().get(pk=space.run(only=["a0"])["id"]) | {"id": None, "state": "failed", "only": []}
    Run.objects.bulk_create(Run(**fields | {"business_date": "2020-01-01"}) for _ in range(size))
    run = space.run().run
    detail, member = url("run_detail", run), step_of(run, "A", pass_number=size).pk
    addresses = [
        detail,
        *(f"{detail}?step={member}&tab={tab}" for tab in ("", "code", "log")),
        f"{detail}?step={step_of(run, 'a1').pk}",
        url("run_launch", run.dtp),
        url("run_history", run.dtp),
        url("run_list", space.code),
        reverse("operations"),
    ]
    client, found = world.client("editor"), []
    for address in addresses:
        client.get(address)
        with CaptureQueriesContext(connection) as queries:
            assert client.get(address).status_code == 200
        found.append(len(queries))
    Run.objects.filter(dtp=run.dtp, state="failed").delete()
    return found


def test_queries_do_not_grow_with_activities_runs_or_passes(make_space):
    assert counts(make_space(""), 120) == counts(make_space(""), 4)
