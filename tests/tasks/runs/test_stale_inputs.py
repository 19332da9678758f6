"""A resume keeps a result only while its inputs are as they were."""

import pytest
from django.urls import reverse

from tasks.runs.resuming import resume
from tasks.runs.staleness import StaleResults
from tests.cast import Cast
from tests.tasks.activities import note, on
from workspaces.errors import Refusal
from workspaces.models import AuditEvent, User

CHECK = {"code": "check", "operations": [{"check": {"query": "select from other where n < 0"}}]}
WAIT = note("published", code="publish", level=2, condition="1 / (select count(*) from t) = 1")
READERS = {
    "check": CHECK,
    "skipped activity": note("negative", code="check", condition="exists (select from other)"),
    "call's condition": {"code": "check", "call": {"dtp": "inner"}, "condition": "exists (select from other)"},
    "called activity": {"code": "call", "call": {"dtp": "inner"}},
    "loop's member": CHECK | {"loop": "twice"},
    "loop's query": note("${n}", code="member", loop="check"),
    "DO block": {"code": "check", "operations": [{"sql": "do $$ begin perform 1; end $$"}]},
}
LOOPS = [{"code": "twice", "count": 2}, {"code": "check", "for_each": "select n from other"}]


def change_inputs(space, *, others=True):
    changes = [on("t", {"insert": "select 1 as id"}), on("other", {"insert": "select -1 as n"}, code="B")]
    return space.define(*changes[: 1 + others], dtp="change").run("change")


def again(space, result, **options):
    return space.wait(resume(User.system(), result.run, **options))


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_resume_is_refused_and_names_the_activity_whose_input_changed(space, reader):
    failed = space.define(CHECK, dtp="inner").define(reader, WAIT, loops=LOOPS).fail()
    other = change_inputs(space)
    with pytest.raises(StaleResults, match=rf"check read (other|t), which run {other['id']} has changed"):
        again(space, failed)
    assert space.column("select v from log") == []


def test_a_change_that_only_the_rest_reads_does_not_stop_a_resume(space):
    skipped = on("plan", {"insert": "select id from t"}, code="skipped", typology="actual", condition="false")
    failed = space.define(CHECK, skipped, WAIT).fail()
    change_inputs(space, others=False)
    assert again(space, failed)["state"] == "succeeded"


def test_kept_results_are_on_the_record(space):
    failed = space.define(CHECK, WAIT).fail()
    change_inputs(space)
    assert again(space, failed, keep_results=True)["state"] == "succeeded"
    assert "keeping results" in AuditEvent.objects.filter(action="run.resume", workspace=space.workspace).get().detail


def test_the_command_reruns_several_activities_as_it_advises(space, installation):
    space.define(CHECK | {"operations": [{"sql": "select from other"}]}, dtp="inner")
    calls = [{"code": code, "call": {"dtp": "inner"}} for code in ("first", "second")]
    failed = space.define(CHECK, *calls, WAIT).fail()
    change_inputs(space)
    advice = installation.cli("resume", failed["id"]).stderr.partition(" Add ")[2].partition(", or --keep-results")[0]
    assert sorted(advice.split()) == ["--from", "--from", "check", "inner/check"]
    assert installation.cli("resume", failed["id"], *advice.split()).returncode == 1
    assert [entry["attempt"] for entry in space.wait(failed.run).entries("check")] == [2, 2, 2]


def test_the_dialog_offers_to_rerun_once_it_has_refused(space):
    failed = space.define(CHECK, WAIT).fail()
    change_inputs(space)
    client, url = Cast(space.workspace).client("operator"), reverse("run_resume", args=[failed["id"]])
    assert "Keep the results" not in client.get(url).text
    refused = client.post(url, {"code": "frozen"})
    assert refused.status_code == 422
    assert "Rerun from check" in refused.text
    assert "--keep" not in refused.text
    client.post(url, {"code": "frozen", "results": "rerun"})
    assert space.wait(failed.run).states["check"] == "failed"


def test_a_shared_dataset_counts_as_an_input(space, make_space):
    host = make_space({"datasets": [{"code": "rates", "columns": {"n": "integer"}, "shared_with": [space.code]}]})
    failed = space.define({"operations": [{"sql": f"select from {host.code}.rates"}]}, WAIT).fail()
    host.define(on("rates", {"insert": "select 1 as n"})).run()
    with pytest.raises(StaleResults, match=rf"A read {host.code}\.rates"):
        again(space, failed)


def test_a_newer_upload_counts_only_with_todays_code(space, installation, tmp_path):
    def upload(number):
        (tmp_path / "n.csv").write_text(f"n\n{number}\n")
        assert installation.cli("upload", space.code, "numbers", tmp_path / "n.csv").returncode == 0

    upload(1)
    failed = space.define(on("other", loadings=[{"file": "numbers"}]), WAIT).fail()
    upload(2)
    with pytest.raises(StaleResults, match="A read the upload numbers"):
        again(space, failed, current=True)
    change_inputs(space, others=False)
    assert again(space, failed)["state"] == "succeeded"


def test_a_chosen_activity_that_was_renamed_is_not_taken_for_done(space):
    failed = space.define(WAIT).fail(only=["publish"])
    space.define(WAIT | {"code": "renamed"})
    with pytest.raises(Refusal, match="publish was chosen for this run, but main no longer has it"):
        again(space, failed, current=True)
