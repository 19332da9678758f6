import sys
from pathlib import Path

from benchmarks.peers.peer import PROGRAMS, Peer
from benchmarks.shapes import Shape


class Floor(Peer):
    """The baseline: the same statements, sent with plain psycopg."""

    @classmethod
    def title(cls) -> str:
        return "Plain psycopg, the floor"

    def install(self) -> Path:
        return Path(sys.executable).parent

    def prepare(self, shapes: list[Shape]) -> None:
        self.prepare_program(shapes)

    def run(self, shape: Shape) -> None:
        self.call("python", PROGRAMS / "plain.py", shape.name)
