from config.servers.postgres import CONNECTIONS_PER_WORKER_PROCESS
from tasks.state import reserve
from tasks.state.wakeups import runs_in
from tests.faults.crowd import SLOTS, Peaks, define_crowd, run_crowd, start_huge_run
from tests.faults.site import Site

OTHER_PARTS_CONNECTIONS = 12


def test_200_runs_finish_beside_a_huge_one_with_bounded_connections_and_memory():
    with Site("--slots", SLOTS) as site:
        define_crowd(site)
        huge = start_huge_run(site)
        before = Peaks().note(site)
        peaks = run_crowd(site)
        assert site.value("select state from tasks_run where id = %s", [huge]) == "running"
        with site.redis() as queue:
            # Wake-ups of the small runs that have just ended may still be there too.
            queued = list(runs_in(queue.lrange("default", 0, -1)))
        assert queued.count(huge) <= SLOTS, "the huge run's messages pile up, and others wait behind them"
        assert (
            peaks.connections <= CONNECTIONS_PER_WORKER_PROCESS * (SLOTS + reserve.PROCESSES) + OTHER_PARTS_CONNECTIONS
        )
        assert peaks.process_megabytes < before.process_megabytes + 50
