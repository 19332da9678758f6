"""Options that several server commands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError

from config.ports import LOOPBACK

MAX_WORKER_PROCESSES = 256


def add_address(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="the web server's port (default: 8000)")
    parser.add_argument("--host", default=LOOPBACK, help="the address that it listens on (default: loopback)")


def add_slots(parser: ArgumentParser) -> None:
    default = min(max(4, os.cpu_count() or 1), 32)
    parser.add_argument("--slots", type=_slots, default=default, help=f"activities at once (default: {default})")


def _slots(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MAX_WORKER_PROCESSES):
        raise ArgumentTypeError(f"must be a whole number from 1 to {MAX_WORKER_PROCESSES}")
    return int(text)
