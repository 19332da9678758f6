"""These requests freeze several DTPs inside one transaction, and an import locks the same DTPs in another order."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.cast import unique
from tests.installation import wait_for
from tests.tasks.api.calling import ROOT

DTPS = """
dtps:
  - {{code: callee, activities: [{{code: a, operations: [{{sql: select 1 / {}}}]}}]}}
  - {{code: main, activities: [{{code: a, retries: {}, call: {{dtp: callee}}}}]}}
"""
WAITING = """
    with recursive behind (pid) as (
        select pg_backend_pid() union select waiting.pid from pg_locks waiting, behind
        where not granted and behind.pid = any(pg_blocking_pids(waiting.pid))
    ) select count(*) - 1 from behind
"""


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("dtps/{dtp}/runs", {}),
        ("dtps/{dtp}/backfills", {"first_day": "2026-03-01", "last_day": "2026-03-01"}),
        ("runs/{run}/resume", {"current": True}),
    ],
)
def test_both_succeed(api, make_space, installation, path, body):
    space = make_space(DTPS.format(0, 0))
    path = path.format(dtp=space.dtp().pk, run=space.fail()["id"])
    space.update(DTPS.format(1, 1))
    file = f"tierflow: 1\nworkspace: {space.code}{DTPS.format(2, 2)}"
    headers = api.headers | {"Idempotency-Key": unique("k")}
    with ThreadPoolExecutor() as pool, installation.connect() as keeper, keeper.transaction():
        keeper.execute("select from tasks_dtp where id = %s for no key update", [space.dtp("callee").pk])
        sent = []
        for where, content in (("imports", {"data": file}), (path, {"json": body})):
            sent.append(
                pool.submit(requests.post, installation.url + ROOT + where, headers=headers, timeout=60, **content)
            )
            wait_for(lambda: keeper.execute(WAITING).fetchone() == (len(sent),), what="the request to wait")
    assert [each.result().text for each in sent if not each.result().ok] == []
