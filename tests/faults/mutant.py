"""A scheduler with one safeguard taken out, to show that the fault test notices."""

import sys

from config.entry import set_up


def main():
    set_up("config.settings")
    from tasks.models import Lease
    from tasks.scheduler import process, sweep

    if sys.argv[1] == "receipt":
        sweep.outcome_from_receipt = lambda *_: None
    else:
        sweep.live_leases = Lease.objects.all
    process.run_forever()
