"""The wheel's `tierflow` package: the only name that Tierflow takes in site-packages.

Its folder contains `config`, `tasks` and the rest, and is put on the path only in Tierflow's own processes.
"""

import sys


def main() -> None:
    sys.path.insert(0, __file__.rpartition("/")[0])
    from config import client

    client.main()
