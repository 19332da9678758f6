"""The wheel's `tierflow` package: the only name that Tierflow takes in site-packages.

Its folder holds `config`, `tasks` and the rest, and goes on the path for Tierflow's own processes alone.
"""

import sys
from pathlib import Path


def main() -> None:
    sys.path.insert(0, str(Path(__file__).parent))
    from config import entry

    entry.main()
