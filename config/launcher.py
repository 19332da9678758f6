"""The wheel's `tierflow` package: the only name that Tierflow takes in site-packages.

Its folder contains `config`, `tasks` and the rest, and is put on the path only in Tierflow's own processes.
"""

import sys
from pathlib import Path


def main() -> None:
    sys.path.insert(0, str(Path(__file__).parent))
    from config import entry

    entry.main()
