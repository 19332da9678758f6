"""Delivery to stores, on the real workers."""

import pytest

from tasks.models import FileDelivery
from tasks.production.publishing import publish
from tasks.runs.cancelling import cancel
from tasks.runs.report import waiting_for
from tests.installation import wait_for
from tests.landing import REMOTE, connect
from tests.tasks.exports.reports import LEDGER, csv, reporting, resumed, states, use_up_tries, wait_for_pause
from workspaces.models import AuditEvent, User

LARGE = "select md5(i::text) as n from generate_series(1, 300000) i"


def read(landing, path="out/n.csv"):
    with landing.open() as store:
        if file := store.find(path):
            with store.on_disk(file) as local:
                return local.read_bytes()
    return None


def listing(landing):
    with landing.open() as store:
        return [file.path for pattern in ("**/*", "**/.*") for file in store.matching(pattern)]


@pytest.mark.parametrize("scheme", ["file", *REMOTE])
def test_only_tierflows_own_file_is_replaced_and_a_resume_only_delivers(make_space, make_landing, scheme):
    space = make_space(LEDGER)
    landing = make_landing(space.workspace, scheme)
    loading = {"connection": landing.name, "path": "out/n.csv"}
    follower = {"code": "B", "level": 2, "target": "copy", "empty": True, "loadings": [loading]}
    space.define(reporting(connection=landing.name), follower, dtp="inner").define({"call": {"dtp": "inner"}})
    space.run()
    assert states(space.run()) == ["delivered"]
    assert space.column("table copy") == [1, 2]

    landing.put({"out/n.csv": csv(1, 9)})
    failed = space.fail()
    assert "someone has changed since" in failed["error"]
    assert (failed.states["B"], states(failed), read(landing)) == ("not_run", ["failed"], csv(1, 9))
    assert resumed(space, failed)["state"] == "failed"

    landing.put({"out/n.csv": csv(1, 2)})
    assert states(resumed(space, failed)) == ["delivered"]
    assert space.column("table ledger") == space.column("table copy") == [1, 2, 3]
    assert listing(landing) == ["out/n.csv"]
    assert AuditEvent.objects.filter(workspace=space.code, action="file.deliver").count() == 3

    other = make_space(LEDGER)
    landing.connection.workspaces.add(other.workspace)
    assert "this workspace did not write" in other.define(reporting(connection=landing.name)).fail()["error"]


def test_a_failing_store_is_tried_again_and_an_old_file_never_replaces_a_newer_one(make_space, make_landing):
    space = make_space("")
    landing = make_landing(space.workspace)
    export = {"file": "out/n.csv", "connection": landing.name, "query": "select ${n} as n"}
    space.define({"operations": [{"export": export}]}, parameters={"n": {"default": "1"}})
    away = landing.folder.rename(landing.folder.with_name("away"))
    wait_for_pause(first := space.launch())
    cancel(User.system(), first)
    cancelled = space.wait(first)
    assert states(cancelled) == ["stopped"]

    wait_for_pause(second := space.launch(parameters={"n": "2"}))
    second.refresh_from_db()
    wait_for(lambda: "delivery" in waiting_for(second))
    assert "has no folder" in use_up_tries(space, second)["error"]

    wait_for_pause(third := space.launch(parameters={"n": "3"}))
    away.rename(landing.folder)
    assert states(space.wait(third)) == ["delivered"]
    result = resumed(space, cancelled)
    assert (result["state"], states(result), read(landing)) == ("succeeded", ["withheld"], csv(3))


def test_an_interrupted_try_is_never_repeated_unless_it_is_known_to_have_failed(make_space, make_landing):
    space = make_space(LEDGER)
    landing = make_landing(space.workspace)
    file, hidden = landing.folder / "out/n.csv", landing.folder / "out/.tierflow-lost.part"
    space.define(reporting(connection=landing.name, query="select 1 as n")).run()

    def after_a_crash(left):
        """Resume a run whose worker died around the renaming, and left this file."""
        file.write_text("in the way")
        failed = space.fail()
        file.unlink()
        FileDelivery.objects.filter(file__run=failed.run).update(is_in_doubt=True, key="lost")
        if left:
            left.write_bytes(csv(1))
        written = left and left.stat().st_ctime_ns
        result = resumed(space, failed)
        assert left != file or file.stat().st_ctime_ns == written
        return result

    for left in (hidden, file):
        assert (states(after_a_crash(left)), listing(landing)) == (["delivered"], ["out/n.csv"])
    taken = after_a_crash(None)
    assert "Check with the receiver" in taken["error"]
    assert listing(landing) == []
    assert (states(resumed(space, taken)), read(landing)) == (["delivered"], csv(1))


def test_only_a_committed_activity_of_production_reaches_productions_store(make_space, make_landing):
    space = make_space(f"{LEDGER}mode: dev_prod")
    real, trial = make_landing(space.workspace), make_landing(space.workspace)
    result = space.define(reporting(connection=real.name, mail_to=["bob@example.net"])).run()
    assert states(result) == ["withheld", "withheld"]
    assert "In production, operation 2 (export) would fail" in result.entry("A")["warnings"][0]

    activity = reporting(connection=real.name, dev_connection=trial.name)
    assert states(space.define(activity).run(trigger="debug")) == ["withheld"]
    space.define(activity | {"operations": [*activity["operations"], {"sql": "select 1 / 0"}]}).fail()
    assert listing(real) == listing(trial) == []
    space.define(activity).run()
    assert (read(real), read(trial)) == (None, csv(1, 2))
    publish(User.system(), space.dtp())
    refused = space.define(reporting(dev_connection=real.name, file="new.csv")).fail()
    assert f"Production uses the store {real.name}" in refused["error"]
    space.run(environment="prod")
    assert (read(real), read(trial)) == (csv(1), csv(1, 2))

    alias = connect(space.workspace, f"file://{real.folder}").name
    assert "did not write" in space.define(reporting(dev_connection=alias)).fail()["error"]
    space.define(reporting(connection=real.name) | {"loop": "twice"}, loops=[{"code": "twice", "count": 2}])
    assert "already exported" in space.fail()["error"]


@pytest.mark.parametrize("fault", ["refuse", "hang", "drop"])
@pytest.mark.parametrize("scheme", REMOTE)
def test_a_server_that_fails_in_mid_stream_shows_no_part_and_gets_the_file_later(
    make_space, make_landing, scheme, fault
):
    space = make_space(LEDGER)
    landing = make_landing(space.workspace, scheme, "timeout=2")
    relay = landing.server.relay
    space.define(reporting(connection=landing.name, query=LARGE))
    with relay.failing(fault, after=3_000_000):
        failed = use_up_tries(space, space.launch())
        assert fault == "refuse" or relay.has_struck.is_set()
    assert f"The store {landing.name} could not" in failed["error"]
    assert read(landing) is None
    result = resumed(space, failed)
    assert (states(result), len(read(landing))) == (["delivered"], result["files"][0]["size"]), result["error"]
    assert (listing(landing), space.column("table ledger")) == (["out/n.csv"], [1])


@pytest.mark.servers
def test_a_silent_server_does_not_delay_a_cancel(make_space, make_landing):
    space = make_space(LEDGER)
    landing = make_landing(space.workspace, "sftp", "timeout=3600")
    with (relay := landing.server.relay).failing("hang"):
        run = space.define(reporting(connection=landing.name)).launch()
        wait_for(relay.has_struck.is_set)
        cancel(User.system(), run)
        assert (result := space.wait(run))["state"] == "cancelled"
    assert states(resumed(space, result)) == ["delivered"]
