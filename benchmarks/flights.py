"""The flights file of nycflights13, or generated rows of its shape."""

import gzip
import random
from itertools import islice
from pathlib import Path

from benchmarks.bench import Bench

ROWS = 336_776
COLUMNS = (
    dict.fromkeys(("year", "month", "day", "dep_time", "sched_dep_time", "dep_delay"), "integer")
    | dict.fromkeys(("arr_time", "sched_arr_time", "arr_delay"), "integer")
    | {"carrier": "text", "flight": "integer", "tailnum": "text", "origin": "text", "dest": "text"}
    | dict.fromkeys(("air_time", "distance", "hour", "minute"), "integer")
    | {"time_hour": "timestamptz"}
)


def flights_file(bench: Bench) -> Path:
    path = bench.folder / "flights.csv"
    if not path.exists():
        source = bench.real_flights or generate(bench.folder / "generated.csv")
        with gzip.open(source, "rb") if source.suffix == ".gz" else source.open("rb") as lines:
            path.write_bytes(b"".join(islice(lines, bench.sized(ROWS) + 1)))
    return path


def generate(path: Path) -> Path:
    pick = random.Random(2013).randrange
    with path.open("w") as file:
        print(*COLUMNS, sep=",", file=file)
        for number in range(ROWS):
            month, day, hour, minute = number * 12 // ROWS + 1, number * 336 // ROWS % 28 + 1, pick(5, 24), pick(60)
            flown = [pick(2400), pick(-20, 200), pick(2400), pick(-40, 200), pick(20, 600)] if pick(40) else ["NA"] * 5
            times = [flown[0], hour * 100 + minute, flown[1], flown[2], pick(2400), flown[3]]
            plane = [f"C{pick(9)}", pick(4000), f"N{pick(10_000, 14_000)}", f"JF{pick(3)}", f"D{pick(10, 99)}"]
            at = f"2013-{month:02}-{day:02}T{hour:02}:00:00Z"
            print(2013, month, day, *times, *plane, flown[4], pick(80, 5000), hour, minute, at, sep=",", file=file)
    return path


def tenfold(source: Path, path: Path) -> Path:
    header, _, rows = source.read_bytes().partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header, b"\n", *[rows] * 10])
    return path
