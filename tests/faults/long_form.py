"""`python -m tests.faults.long_form [--faults 500] [--seed 1]`: the fault test at length."""

import argparse
import time
from collections import Counter

from tests.faults.kinds import WEIGHTS
from tests.faults.trial import LEFT_BEHIND, started_trial

CHECK_EVERY = 50


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    began = time.monotonic()
    with started_trial(options.seed) as trial:
        site = trial.site
        faults = trial.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=options.faults)
        try:
            for number, fault in enumerate(faults, 1):
                print(f"{time.monotonic() - began:6.0f} s  {number} {fault.__name__}", flush=True)
                trial.inject(fault)
                if number % CHECK_EVERY == 0 or number == len(faults):
                    trial.check()
        except Exception:
            print(site.sql(LEFT_BEHIND), site.logs(), site.output("worker")[-5000:], sep="\n")
            raise
        for name, count in sorted(Counter(fault.__name__ for fault in faults).items()):
            print(f"{count:5} {name}")
        lost = site.value("select count(*) from tasks_step where superseded")
        runs = dict(site.sql("select trigger, count(*) from tasks_run group by 1 order by 1"))
        print(f"{len(faults)} faults, {sum(runs.values())} runs with exact rows {runs}, {lost} attempts made again.")


if __name__ == "__main__":
    main()
