from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import requests
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from tasks.models import IdempotencyKey, Run
from tests.cast import unique
from tests.installation import wait_for
from tests.tasks.api.calling import ROOT
from tests.tasks.api.world import operations
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn


def ended(api, space, run):
    space.wait(Run(pk=run["id"]))
    return api.get(f"runs/{run['id']}")


def test_concurrent_repeats_create_one_run(api, space, installation):
    url, headers = f"{installation.url}{ROOT}{space.main}/runs", api.headers | {"Idempotency-Key": unique("k")}
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: requests.post(url, json={}, headers=headers, timeout=60), range(8)))
    assert sorted(answer.status_code for answer in answers) == [200] * 7 + [201]
    assert {answer.json()["id"] for answer in answers} == {space.workspace.runs.get().pk}


def test_a_key_belongs_to_one_request(api, space):
    path, key = f"{space.main}/runs", {"Idempotency_Key": unique("k")}
    api.refused(400, "POST", path, {"parameters": {"unknown": "1"}}, **key)
    first = api.post(path, {"parameters": {"n": "2", "m": "3"}}, **key)["id"]
    assert api.post(path, {"debug": False, "parameters": {"m": "3", "n": "2"}}, **key)["id"] == first
    api.refused(409, "POST", path, {"parameters": {"n": "3"}}, **key)
    IdempotencyKey.objects.filter(key=key["Idempotency_Key"]).update(created_at=F("created_at") - timedelta(days=8))
    assert api.post(path, **key)["id"] != first


def test_fail_fix_and_resume(api, space):
    run = ended(api, space, api.post(f"{space.main}/runs", {"date": "2026-03-01", "parameters": {"n": "0"}}))
    assert (run["state"], run["business_date"], run["progress"]) == ("failed", "2026-03-01", {"failed": 1})
    assert "division by zero" in run["error"]
    space.define({"code": "a"})
    assert ended(api, space, api.post(f"runs/{run['id']}/resume", {"current": True}))["state"] == "succeeded"
    (attempt,) = api.items(f"runs/{run['id']}/attempts")
    ended(api, space, api.post(f"runs/{run['id']}/resume", {"rerun_from": attempt["id"]}))
    assert api.items(f"runs/{run['id']}/attempts")[0]["attempt"] == 3


def test_cancel(api, space):
    run = space.define({"operations": [{"sql": "select pg_sleep(60)"}]}).launch()
    space.wait_until_running(run, "A")
    assert ended(api, space, api.post(f"runs/{run.pk}/cancel"))["state"] == "cancelled"


def test_passes_and_logs_come_in_pages(api, space):
    space.define(
        {"code": "a", "loop": "l"},
        {"code": "b", "operations": [{"shell": "seq 30000"}]},
        loops=[{"code": "l", "count": 3}],
    )
    attempts = f"runs/{space.run()['id']}/attempts"
    assert [each["pass"] for each in api.items(f"{attempts}?code=a&limit=2")] == [1, 2, 3]
    log = f"attempts/{api.items(f'{attempts}?code=b')[0]['id']}/log"
    pages = list(api.pages(f"{log}?limit=1"))
    assert len(pages) > 2
    assert "".join(page["text"] for page in pages).split() == [str(n) for n in range(1, 30001)]
    assert api.get(f"{log}?after={pages[-1]['after']}")["text"] == ""


def test_publish_backfill_and_list_with_a_steady_number_of_queries(api, make_space):
    activities = [{"code": f"a{n}"} for n in range(4)]
    space = make_space({"mode": "dev_prod", "dtps": [{"code": "main", "activities": activities}]})
    dtp, home, key = f"dtps/{space.dtp().pk}", f"workspaces/{space.code}", {"Idempotency_Key": unique("k")}
    assert api.post(f"{dtp}/publish", {"fingerprint": api.get(f"{dtp}/release")["fingerprint"]})["number"] == 1
    wanted = {"env": "prod", "first_day": "2026-01-01", "last_day": "2026-04-30", "every": "month"}
    days = [run["business_date"] for run in api.post(f"{dtp}/backfills/plan", wanted)["runs"]]
    assert days == ["2026-01-31", "2026-02-28", "2026-03-31", "2026-04-30"]
    (backfill,) = {f"backfills/{api.post(f'{dtp}/backfills', wanted, **key)['id']}" for _ in range(2)}
    wait_for(lambda: api.get(backfill)["state"] == "succeeded")
    runs = api.items(f"{home}/runs?limit=3&dtp=main")
    assert [run["business_date"] for run in reversed(runs)] == days

    for n in range(3):
        name = unique("g")
        space.update({"datasets": [{"code": f"d{n}"}], "templates": [{"code": f"t{n}", "sql": "select 1"}]})
        space.update({"dtps": [{"code": f"p{n}"}], "globals": [{"name": name, "value": "1", "controlled": True}]})
        api.post("requests", {"variables": [name], "workspace": space.code, "reason": "Tax"})
        api.post("grants", {"variable": name, "workspace": space.code})
        api.post(f"{dtp}/backfills", wanted | {"last_day": "2026-01-31"})
        api.post(f"{dtp}/activities", {"definition": {"code": f"b{n}"}})
        api.post(f"{dtp}/publish")
    lists = [path.replace("{workspace}", space.code) for name, (_, path) in operations().items() if "list_" in name]
    ids = {"dtps": space.dtp().pk, "runs": runs[0]["id"], "backfills": backfill.partition("/")[2]}
    ids["datasets"] = space.workspace.datasets.earliest("pk").pk
    # These lists do not come from rows of the database.
    lists = [each for each in lists if not each.endswith(("/files", "/days-off", "/columns"))]
    paths = [each.format(id=ids.get(each.split("/")[3])) for each in lists]
    filled = [path for path in paths if len(api.get(f"{path}?limit=4")["items"]) > 1]
    assert len(filled) >= 11
    for path in filled:
        assert queries_for(api, f"{path}?limit=1") == queries_for(api, f"{path}?limit=4"), path


def test_going_back_moves_queued_runs_and_publishes_callers(api, make_space):
    space = make_space({"mode": "dev_prod"}).define({"code": "old"}, dtp="inner").define({"call": {"dtp": "inner"}})
    inner = f"dtps/{space.dtp('inner').pk}"
    first = f"versions/{api.post(f'{inner}/publish')['id']}"
    api.post(f"dtps/{space.dtp().pk}/publish")
    space.update({"datasets": [{"code": "log", "columns": {"n": "integer"}}]})
    space.define({"code": "new", "target": "log"}, dtp="inner")
    assert api.post(f"{inner}/publish", {"with_callers": True})["callers"] == ["main"]
    with taking_turn(space.workspace, "a load", Resources.of(writes=[Resource(space.code)])):
        run = space.launch("inner", environment="prod")
        review = api.get(f"{first}/release")
        assert (review["callers"], review["queued_runs"]) == (["main"], 1)
        assert api.post(f"{first}/go-back", {"queued_runs": "move"})["settled_runs"] == [run.pk]
    assert space.wait(run).states == {"old": "succeeded"}


def queries_for(api, path):
    with CaptureQueriesContext(connection) as queries:
        assert api.get(path)["items"]
    return sum(query["sql"].startswith("SELECT") for query in queries)
