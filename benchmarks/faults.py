"""`python -m benchmarks.faults`: measure recovery times and 200 runs at once, with the default settings."""

import time

from tests.faults import crowd
from tests.faults.site import Site, family
from tests.installation import wait_for

REPEATS = 3
SLEEPER = "dtps: [{code: main, activities: [{code: A, operations: [{sql: select pg_sleep(3600)}]}]}]"


def recovery_seconds(site: Site, kill_main: bool) -> float:
    """Return the seconds from SIGKILL until the next attempt is running."""
    ((_, token, _, pid),) = wait_for(site.running)
    process = family(pid)[0]
    began = time.monotonic()
    (process.parent() if kill_main else process).kill()
    wait_for(lambda: [step for step in site.running() if step[1] != token])
    return time.monotonic() - began


def measure_recovery(site: Site) -> None:
    site.define("sleeper", SLEEPER)
    run = site.launch("sleeper")
    for name, kill_main in (("worker process", False), ("worker", True)):
        seconds = [recovery_seconds(site, kill_main) for _ in range(REPEATS)]
        print(f"A killed {name}'s work runs again after {', '.join(f'{each:.1f}' for each in seconds)} s")
    site.cli("cancel", run)


def measure_crowd(site: Site, name: str) -> None:
    began = time.monotonic()
    peaks = crowd.run_crowd(site)
    print(
        f"200 runs, {name}: {time.monotonic() - began:.1f} s, at most {peaks.connections} connections,"
        f" largest worker process {peaks.process_megabytes:.0f} MB"
    )


def measure_small_run(site: Site, name: str) -> None:
    site.define("small", crowd.SMALL)
    took = "select extract(epoch from finished_at - created_at) from tasks_run where id = %s"
    seconds = [site.value(took, [site.finish(site.launch("small"))["id"]]) for _ in range(5)]
    print(f"A small run, {name}: {min(seconds):.2f} to {max(seconds):.2f} s")


def main() -> None:
    with Site("--slots", crowd.SLOTS) as site:
        measure_recovery(site)
        crowd.define_crowd(site)
        measure_small_run(site, "alone")
        measure_crowd(site, "alone")
        measure_crowd(site, "again")
        crowd.start_huge_run(site)
        measure_small_run(site, "beside one of 100,000 steps")
        measure_crowd(site, "beside one of 100,000 steps")


if __name__ == "__main__":
    main()
