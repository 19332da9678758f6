"""A DTP's Order, and disabled activities."""

import pytest
from playwright.sync_api import expect

from tasks.models import Run
from tasks.production.publishing import next_release
from tests.cast import Cast, assert_accessible
from tests.tasks.activities import note, on

SOURCE = on("other", {"insert": "select 7 as n"}, code="stage", empty=True)
COPY = on("log", {"insert": "select n::text as v from other"}, code="copy", empty=True)
READERS = {
    "query": COPY,
    "loading": on("log", code="copy", loadings=[{"dataset": "other", "columns": {"v": "n::text"}}]),
    "condition": note("7", code="copy", condition="exists (select from other)"),
    "DO block": on("log", {"sql": "do $$ begin insert into log select n from other; end $$"}, code="copy"),
    "script": on("log", {"python": "write(query('select n::text v from other'))"}, code="copy", reads=["other"]),
    "call": {"code": "copy", "call": {"dtp": "inner"}},
    "loop's member": COPY | {"loop": "once"},
    "loop's query": note("${n}", code="copy", loop="each"),
}
LOOPS = [{"code": "once", "count": 1}, {"code": "each", "for_each": "select n from other"}]


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_a_reader_that_is_first_by_spelling_is_refused_until_the_order_is_set(space, reader):
    space.define(COPY, dtp="inner")
    failed = space.define(reader, SOURCE, loops=LOOPS).fail()
    assert "reads other before stage writes it" in failed["error"]
    assert set(failed.states.values()) == {"not_run"}
    space.define(reader, SOURCE, loops=LOOPS, order="data_flow").run()
    assert space.column("select v from log") == ["7"]


def test_order_by_code_reads_the_earlier_rows(space):
    assert space.define(COPY, SOURCE, order="code").run().ran_in_order("copy", "stage")
    assert space.column("select v from log") == []


@pytest.mark.parametrize(
    "activities",
    [
        [COPY, SOURCE | {"after": ["copy"]}],
        [COPY, SOURCE | {"level": 2}],
        [COPY, SOURCE, SOURCE | {"code": "before"}],
        [COPY, SOURCE | {"enabled": False}],
        [on("other", {"insert": "select n from other"}), SOURCE],
    ],
    ids=["upstream", "level", "earlier writer", "disabled writer", "writer itself"],
)
def test_no_order_is_needed_where_more_than_spelling_decides(space, activities):
    space.define(*activities).run()


def test_a_choice_of_activities_is_judged_with_the_whole_dtp(space):
    space.define(COPY, SOURCE, SOURCE | {"code": "before"}).run(only=["copy", "stage"])
    space.define(COPY, SOURCE).run(only=["copy"])
    space.fail(only=["copy", "stage"])


def test_a_called_dtp_and_the_inside_of_a_loop_need_an_order_too(space):
    space.define(COPY | {"loop": "once"}, SOURCE | {"loop": "once"}, loops=LOOPS, dtp="inner")
    assert "Set the Order of inner" in space.define({"call": {"dtp": "inner"}}, order="code").fail()["error"]


def test_a_reader_of_all_typologies_waits_for_the_writer_of_another(space):
    total = on("plan", {"insert": "select id, n * 2 as n from plan"}, code="double", typology="budget")
    actual = on("plan", {"insert": "select 1 as id, 4 as n"}, code="fill", typology="actual")
    assert "double reads plan before fill" in space.define(total, actual).fail()["error"]
    space.define(total, actual, order="data_flow").run()
    assert space.column("select n from plan order by 1") == [4, 8]


def test_a_cycle_is_refused_with_its_members(space):
    back = on("other", {"insert": "select v::integer as n from log"}, code="back")
    error = space.define(COPY, back, note("x", code="beside", level=2), order="data_flow").fail()["error"]
    assert "back → copy → back" in error or "copy → back → copy" in error


def test_a_debug_run_stops_by_data_flow(space):
    result = space.define(COPY, SOURCE, order="data_flow").run(trigger=Run.Trigger.DEBUG, stop_after="stage")
    assert result.states == {"stage": "succeeded"}


def test_a_dtp_that_would_be_refused_cannot_be_published(make_space):
    datasets = [{"code": "other", "columns": {"n": "integer"}}, {"code": "log", "columns": {"v": "text"}}]
    space = make_space({"mode": "dev_prod", "datasets": datasets}).define(COPY, SOURCE)
    assert "Set the Order of main" in " ".join(next_release(space.dtp()).problems)


def test_a_disabled_activity_is_skipped_and_gives_its_default(space):
    space.define(note("never"), dtp="inner")
    source = {"outputs": {"n": {"default": "default"}}, "operations": [{"sql": "select setv('n', 1 / 0)"}]}
    parameters = {"n": {"type": "cross_node", "from": "A", "output": "n"}}
    result = space.define(
        source | {"enabled": False},
        {"code": "B", "enabled": False, "call": {"dtp": "inner"}},
        note("${n}", code="C", after=["A", "B"], parameters=parameters),
    ).run()
    assert result.states == {"A": "skipped", "B": "skipped", "C": "succeeded"}
    assert space.column("select v from log") == ["default"]


def test_the_order_is_chosen_with_a_button_in_the_launch_dialog(space, page):
    space.define(COPY, SOURCE, note("x", code="unused", level=2, enabled=False))
    Cast(space.workspace).sign_in(page, "editor").goto(f"/dtps/{space.dtp().pk}/")
    names = page.locator("#activity-list a")
    expect(names.last).to_contain_text("Disabled")
    page.get_by_role("button", name="Run", exact=True).click()
    button = page.get_by_role("button", name="By data flow: stage first")
    expect(button).to_be_visible()
    assert_accessible(page)
    button.click()
    expect(page.get_by_text("main now runs by data flow")).to_be_visible()
    expect(names.first).to_contain_text("stage")
    page.get_by_role("dialog").get_by_role("button", name="Run", exact=True).click()
    page.wait_for_url("**/runs/*/")
    assert space.wait(space.workspace.runs.get()).ran_in_order("stage", "copy")
