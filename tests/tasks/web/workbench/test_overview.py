import re

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from tests.cast import HTMX

WRITER = {"target": "orders", "operations": [{"sql": "select 1"}]}


def listed(answer):
    return re.findall(r'<span class="grow"><span class="truncate">(.*?)<', answer.text)


def test_tiles_show_the_last_run_and_search_finds_dtps_and_activities(bench):
    work = bench({"description": "<b>Quarterly"}, description="<b>Quarterly")
    client = work.client("viewer")
    tiles = client.get(reverse("dtp_list", args=[work.workspace.code])).text
    assert "Succeeded" in tiles and "Not run yet" in tiles and "&lt;b&gt;Quarterly" in tiles
    found, hidden = (work.client(role).get("/search/", {"q": "quarterly"}).text for role in ("viewer", "outsider"))
    assert work.url() in found and work.dtp_url() in found and work.url() not in hidden


def test_activities_are_listed_in_run_order_and_filtered(bench):
    work = bench({"code": "a10"}, {"code": "A2"}, {"code": "a1", "after": ["A2"]}, {"code": "0", "level": 2})
    client = work.client("viewer")
    assert listed(client.get(work.dtp_url())) == ["A2", "a1", "a10", "0"]
    assert listed(client.get(work.dtp_url("activity_list"), {"q": "A1"}, headers=HTMX)) == ["a1", "a10"]
    work.open("a10").save({"level": "0"})
    assert listed(client.get(work.dtp_url()))[0] == "a10"


def test_the_plan_shows_what_each_activity_waits_for_and_follows_an_edit(bench):
    work = bench(WRITER, {"code": "B", "operations": [{"sql": "select * from orders"}]}, {"code": "C"})
    client = work.client("viewer")
    page = client.get(work.dtp_url("dtp_plan")).text
    assert f"B waits for A (over {work.workspace.code}.orders)" in page and "2 together" in page
    work.open("B").save({"operations.0.sql": "select 1"})
    assert "3 together" in client.get(work.dtp_url("dtp_plan")).text


def test_the_plan_looks_inside_a_loop(bench):
    members = [WRITER | {"code": code, "loop": ".."} for code in "AB"]
    work = bench(*members, loops=[{"code": "..", "count": "2"}], parameters={"without_default": {}})
    assert "B waits for A" in work.client("viewer").get(work.dtp_url("dtp_plan"), {"loop": ".."}).text


def test_pages_are_bounded_and_their_queries_do_not_grow(bench):
    def measure(size):
        work = bench(*({"code": f"a{n}", "operations": [{"sql": "select '${x}'"}]} for n in range(size)))
        client, counts = work.client("editor"), []
        for url in (*map(work.dtp_url, ("dtp_detail", "dtp_plan", "dtp_changes")), work.url(f"a{size - 1}")):
            with CaptureQueriesContext(connection) as queries:
                page = client.get(url)
            counts.append(len(queries))
            assert len(page.content) < 150_000
        assert listed(page)[-1] == f"a{size - 1}"
        return counts

    assert measure(350) == measure(3)
