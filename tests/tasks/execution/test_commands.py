import json

from tests.tasks.activities import note, on


def test_run_and_status_print_one_json_object_and_exit_by_the_runs_state(installation, space):
    space.define(
        note("${day}", parameters={"day": {"value": "${yyyy-MM-dd}"}}),
        on("t", {"insert": "select 1 / 0 as id"}, code="B"),
    )
    ran = installation.cli("run", space.code, "main", "--date", "2026-02-28", "--json")
    reply = json.loads(ran.stdout)
    assert (ran.returncode, reply["state"]) == (1, "failed")
    assert reply["error"].startswith("B: division by zero")
    assert reply["activities"][0]["parameters"] == {"day": {"value": "2026-02-28", "origin": "local ${yyyy-MM-dd}"}}
    status = installation.cli("status", reply["id"])
    assert status.returncode == 0
    assert "day = 2026-02-28  (local ${yyyy-MM-dd})" in status.stdout
    assert installation.cli("status", reply["id"], "--wait").returncode == 1


def test_a_refusal_exits_with_2_and_says_what_to_do(installation, space):
    space.define(note("x"))
    for arguments, words in [
        (["mian"], "Did you mean main?"),
        (["main", "--date", "31.3.2026"], "2026-03-31"),
        (["main", "--only", "a"], "Did you mean A?"),
        (["main", "--env", "live"], "invalid choice"),
    ]:
        refused = installation.cli("run", space.code, *arguments, "--json")
        assert refused.returncode == 2
        assert words in json.loads(refused.stdout)["error"]


def test_plan_says_what_runs_together_and_why_an_activity_waits(installation, space):
    space.define(note("x"), on("t", {"insert": "select v from log"}, code="B"), on("other", code="C", empty=True))
    printed = installation.cli("plan", space.code, "main").stdout
    assert f"B  waits for A (over {space.code}.log)" in printed
    assert "Together: A, C" in printed
