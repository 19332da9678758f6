from tests.cast import unique
from tests.tasks.web.runs.world import MARKUP, ODD, step_of, text_of, url


def rows(response):
    return [row for row in response.context["timeline"].rows if hasattr(row, "label")]


def labels(response):
    return [row.label for row in rows(response)]


def test_an_activity_shows_its_values_rows_code_and_outputs(world):
    run = world.space.run(date="2026-03-31", parameters={"rate": "4"}).run
    response = world.get("viewer", "run_detail", run, step=step_of(run, "..").pk)
    text = text_of(response)
    assert "rate 4 launch" in text
    assert "day 2026-03-31 default of main" in text
    assert "Operation 1 (insert) 5" in text
    assert f"total {MARKUP}2026-03-31north" in text
    assert MARKUP not in response.text
    assert "data-refresh" not in response.text
    code = text_of(world.get("viewer", "run_detail", run, step=step_of(run, "..").pk, tab="code"))
    assert "generate_series(1, 4 + 1)" in code
    assert "Waited for .. upstream, over" in text_of(world.get("viewer", "run_detail", run, step=step_of(run, ODD).pk))


def test_the_error_comes_first_with_its_line_and_a_link(world):
    run = world.space.fail("broken").run
    response = world.get("editor", "run_detail", run)
    assert response.text.index("nonsense") < response.text.index('id="timeline"')
    assert 'aria-current="true">  nonsense,</div>' in response.text
    assert url("activity_detail", run.dtp.activities.get(code="bad")) + "?section=operations" in response.text
    assert MARKUP not in response.text


def test_the_line_of_a_script_is_marked(world):
    world.space.define({"operations": [{"python": "x = 1\nx / 0\nprint(x)"}]}, dtp="script")
    excerpt = world.get("viewer", "run_detail", world.space.fail("script").run).context["failure"]["excerpt"]
    assert (excerpt.place, excerpt.line) == ("operation 1 (python)", 2)


def test_the_critical_path_leads_through_the_slowest_of_each_level(world):
    lengths = {"a": (1, 0), "b": (1, 0.4), "c": (2, 0.4), "d": (2, 0)}
    activities = [
        {"code": code, "level": level, "operations": [{"sql": f"select pg_sleep({seconds})"}]}
        for code, (level, seconds) in lengths.items()
    ]
    run = world.space.define(*activities, dtp="uneven").run("uneven").run
    # A busy machine may delay a quick step, so use the recorded times to find which ended last.
    last = [run.steps.filter(kind="activity", level=level).latest("finished_at").code for level in (1, 2)]
    assert labels(world.get("viewer", "run_detail", run, show="critical")) == last


def test_passes_and_calls_fold_and_a_link_opens_the_way_to_its_step(world):
    world.space.define({"code": "inner", "operations": [{"sql": "select ${n}"}]}, dtp="called")
    loops = [{"code": "each", "for_each": "select n * 7 as n from generate_series(1, 25) as n"}]
    run = world.space.define({"loop": "each", "call": {"dtp": "called"}}, dtp="looped", loops=loops).run("looped").run
    loop = step_of(run, "each")
    assert labels(world.get("viewer", "run_detail", run)) == ["each"]
    assert labels(world.get("viewer", "run_detail", run, open=loop.pk))[1:] == [f"Pass {n}" for n in range(1, 21)]
    inner = step_of(run, "inner", parent__pass_number=22)
    response = world.get("viewer", "run_detail", run, step=inner.pk)
    assert labels(response) == ["each", "Pass 21", "Pass 22", "A", "inner", "Pass 23", "Pass 24", "Pass 25"]
    assert rows(response)[2].note == "154"
    assert labels(world.get("viewer", "run_detail", run, open=loop.pk, **{"pass": 25}))[-2:] == ["Pass 25", "A"]


def test_a_controlled_value_is_hidden_on_every_tab(world):
    name = unique("rate")
    world.space.update({"globals": [{"name": name, "value": "xyzzy", "controlled": True}]})
    script = f"print('${{{name}}}')\nraise ValueError('${{{name}}}')"
    run = world.space.define({"operations": [{"python": script}]}, dtp="hidden").fail("hidden").run
    for query in ({}, {"tab": "code"}, {"tab": "log"}, {"tab": "log", "find": "x"}):
        query |= {"step": step_of(run, "A").pk}
        assert "yzzy" in world.get("root", "run_detail", run, **query).text
        assert "yzzy" not in world.get("admin", "run_detail", run, **query).text


def test_a_step_of_another_run_and_odd_addresses_select_nothing(world):
    run, other = world.space.run().run, world.space.fail("broken").run
    foreign = step_of(other, "bad").pk
    for value in (foreign, f"{foreign}.1", step_of(run, "").pk, "9" * 30, "-1", "²", "1.x.", MARKUP):
        query = dict.fromkeys(("step", "open", "pass", "tab", "log", "page"), value)
        response = world.get("viewer", "run_detail", run, **query)
        assert not response.context["panel"]
        assert len(labels(response)) == 3


def test_waiting_says_why_and_links_to_the_other_run(world):
    slow = {"code": "slow", "target": "totals", "operations": [{"sql": "select pg_sleep(60)"}]}
    world.space.define(slow, {"code": "next", "after": ["slow"]}, dtp="holder")
    first = world.space.launch("holder")
    world.space.wait_until_running(first, "slow")
    second = world.space.launch("holder")
    try:
        assert "Waits for slow (upstream)" in text_of(world.get("viewer", "run_detail", first))
        assert f'{url("run_detail", first)}">run {first.pk}</a>' in world.get("viewer", "run_detail", second).text
    finally:
        for run in (second, first):
            world.client("operator").post(url("run_cancel", run))
    assert world.space.wait(first).states == {"slow": "cancelled", "next": "not_run"}
    assert "No activity ran" in world.get("viewer", "run_detail", second).text
