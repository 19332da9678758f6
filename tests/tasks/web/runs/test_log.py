import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tasks.models import LogChunk
from tasks.web.runs.log import MAX_HITS, Log
from tests.tasks.web.runs.world import MARKUP, step_of

TEXT = "".join(f"line {number} of the log {MARKUP}\n" for number in range(1, 6001))


@pytest.fixture(scope="module")
def step(world):
    step = step_of(world.space.run().run, "aside")
    LogChunk.objects.bulk_create(LogChunk(step=step, text=TEXT[at : at + 7001]) for at in range(0, len(TEXT), 7001))
    return step


def test_pages_contain_whole_lines_and_lose_none(step):
    log = Log(step.pk)
    pages = [log.page(number) for number in range(1, len(log.pages) + 1)]
    assert len(pages) > 3
    assert "".join(pages) == TEXT
    assert all(page.endswith("\n") for page in pages)


def test_a_search_finds_lines_that_chunks_cut_and_says_where(step):
    log = Log(step.pk)
    for number in (1, TEXT[:35005].count("\n") + 1, 6000):
        (hit,) = log.search(f"LINE {number} of the log {MARKUP}")
        assert hit.line == number
        assert f"line {number} of" in log.page(hit.page)
    assert len(log.search("line")) == MAX_HITS
    assert not log.search(".*")


def test_a_search_reads_all_pages_in_one_query(step):
    log = Log(step.pk)
    with CaptureQueriesContext(connection) as queries:
        log.search("absent")
    assert len(queries) == 1


def test_the_page_marks_matches_and_keeps_markup_as_text(world, step):
    for query in ({"find": MARKUP}, {"mark": MARKUP, "log": "last"}, {"mark": MARKUP, "log": 999}):
        page = world.get("viewer", "run_detail", step.run, step=step.pk, tab="log", **query).text
        assert "<mark>&lt;i id=x&gt;</mark>" in page
        assert MARKUP not in page
