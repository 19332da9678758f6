"""Options and progress output for the commands that read files."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from workspaces.errors import Refusal
from workspaces.files.options import DATE_ORDERS, DECIMALS, Progress, ReadOptions


def add_reading_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("how the file is read (detected from the file unless given)")
    group.add_argument("--null", metavar="TEXT", help="text that represents a missing value, such as NA")
    group.add_argument("--decimal", choices=DECIMALS, metavar="MARK", help="the decimal mark: . or ,")
    group.add_argument("--date-order", choices=DATE_ORDERS, help="the order of day, month and year")
    group.add_argument("--separator", metavar="CHARACTER", help="one character, or tab")
    group.add_argument("--encoding", help="such as utf-8 or cp1252")
    group.add_argument("--sheet", help="the name of a workbook's sheet")
    group.add_argument("--header-row", type=int, metavar="N", help="the row with the column names, from 1")
    group.add_argument("--no-header", action="store_true", default=None, help="the file has no column names")
    group.add_argument("--skip-last", type=int, metavar="N", help="leave out the last N rows that are not blank")
    group.add_argument("--ignore-column", action="append", metavar="NAME", help="leave out a column; may be repeated")
    group.add_argument("--timezone", metavar="ZONE", help="the zone of times with no offset (default: the workspace's)")
    group.add_argument("--type", action="append", default=[], metavar="COLUMN=TYPE", help="override an inferred type")


def reading_options(options: dict[str, Any]) -> ReadOptions:
    if wrong := [each for each in options["type"] if "=" not in each]:
        raise Refusal(f"--type {wrong[0]} has no type. Write it as COLUMN=TYPE, such as zip=text.")
    given = {field.name: options[field.name] for field in fields(ReadOptions) if options.get(field.name) is not None}
    if given.get("separator") in ("tab", r"\t"):
        given["separator"] = "\t"
    return ReadOptions(**given, types=dict(each.rsplit("=", 1) for each in options["type"]))


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Show a progress bar in a terminal. Outside a terminal, print each reason for waiting once."""
    if not sys.stderr.isatty():
        printed = set()

        def print_once(activity: str, done: float) -> None:
            if not done and activity not in printed:
                printed.add(activity)
                print(activity, file=sys.stderr)

        yield print_once
        return
    from rich import console, markup, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Opening the file", total=1)
        yield lambda activity, done: bar.update(task, description=markup.escape(activity), completed=done)
