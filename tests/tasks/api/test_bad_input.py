import pytest

from tests.spaces import Space


@pytest.fixture(scope="module")
def shared(installation):
    return Space("dtps: [{code: main, parameters: {n: {default: 1}}}]")


CASES = [
    (400, "POST {dtp}/runs", b"{", "cannot be read as JSON"),
    (400, "POST {dtp}/runs", b'{"only": ["\xff"]}', "cannot be read as JSON"),
    (400, "POST {dtp}/runs", b'{"parameters": {"n": "\\ud800"}}', "cannot be read as JSON"),
    (400, "POST {dtp}/runs", b"[" * 100_000, "nested too deeply"),
    (400, "PUT {dtp}", b'{"revision": %s}' % (b"9" * 100_000), "out of range"),
    (422, "PUT {dtp}", {"revision": 10**30, "definition": {"code": "main"}}, "revision"),
    (422, "PUT {dtp}", {"revision": True, "definition": {"code": "main"}}, "whole number"),
    (422, "PUT {dtp}", b"", "body"),
    (413, "PUT {dtp}", b" " * (16 * 2**20 + 1), "16 MiB"),
    (422, "POST {dtp}/runs", {"parameters": {"n": "\0"}}, "U+0000"),
    (422, "POST {dtp}/runs", {"paramters": {}}, "Did you mean parameters?"),
    (422, "POST {dtp}/runs", [], "mapping"),
    (422, "POST {dtp}/runs", {"parameters": {"n": 1}}, "must be a text"),
    (422, "POST {dtp}/runs", {"date": 86400}, "not a day"),
    (422, "POST {dtp}/runs", {"at": "1700000000"}, "not a time"),
    (422, "POST {dtp}/runs", {"at": "2026-01-01T00:00", "date": "2026-01-01"}, "not both"),
    (400, "POST {dtp}/runs", {"date": "9999-12-31"}, "year"),
    (400, "POST {dtp}/runs", {"env": "dev"}, "no environment dev"),
    (400, "POST {dtp}/backfills", {"first_day": "2026-01-02", "last_day": "2026-01-01"}, "reversed"),
    (400, "POST {dtp}/backfills", {"first_day": "1926-01-02", "last_day": "2026-01-01"}, "at most 10,000"),
    (400, "POST {dtp}/publish", b"", "basic workspace"),
    (422, "POST {home}/dtps", {"definition": {"code": "x", "schedule": {"cron": "0 0 30 2 *"}}}, "impossible"),
    (422, "POST {home}/loads?dataset=d&apend=true", b"id\n1\n", "Did you mean append?"),
    (422, "POST {home}/loads?dataset=d", b"", "empty"),
    (422, "POST imports", b"tierflow: 1\nworkspace: [", "Line"),
    (400, "GET {home}/dtps?code=%00", b"", "NUL"),
    (422, "GET {home}/runs?limit=1001", b"", "limit"),
    (422, f"GET {{home}}/runs?after={10**30}", b"", "after"),
    (404, f"GET runs/{10**30}", b"", "no run"),
    (404, "GET nowhere", b"", "address"),
    (405, "PATCH {dtp}", b"", "PUT"),
]


@pytest.mark.parametrize(("status", "asked", "body", "cause"), CASES, ids=range(len(CASES)))
def test_it_is_refused_with_the_cause(api, shared, status, asked, body, cause):
    method, path = asked.format(dtp=f"dtps/{shared.dtp().pk}", home=f"workspaces/{shared.code}").split()
    assert cause in api.refused(status, method, path, body)["error"]
    assert not shared.workspace.runs.exists()


def test_each_invalid_field_is_named(api, shared):
    definition = {"code": "x", "activities": [{"code": "a b"}, {"code": "c", "level": "high"}]}
    problems = api.refused(422, "POST", f"workspaces/{shared.code}/dtps", {"definition": definition})["problems"]
    assert [problem["path"][1:] for problem in problems] == [["activities", 0, "code"], ["activities", 1, "level"]]


def test_a_body_that_would_be_misread_is_refused(api, shared):
    path = f"workspaces/{shared.code}/loads?dataset=d"
    api.refused(411, "POST", path, b"id\n1\n", Transfer_Encoding="chunked")
    api.refused(413, "POST", path, b"id\n1\n", Content_Length=str(2**40))
    assert api.client.post(f"/api/v1/{path}", {"file": "id\n1\n"}).status_code == 415
    assert not shared.workspace.datasets.exists()
