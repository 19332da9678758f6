from benchmarks.peers.peer import PROGRAMS, PSYCOPG, Peer
from benchmarks.shapes import Shape


class Dagster(Peer):
    name = "Dagster"
    requirements = ("dagster==1.13.35", PSYCOPG)

    def prepare(self, shapes: list[Shape]) -> None:
        self.prepare_program(shapes)
        self.write("dagster.yaml", "telemetry: {enabled: false}")
        self.environment |= {"DAGSTER_HOME": str(self.folder), "DAGSTER_DISABLE_TELEMETRY": "1"}

    def run(self, shape: Shape) -> None:
        # A process for each step pays off only where steps take long.
        executor = "multiprocess" if shape.name == "uneven" else "in_process"
        self.call("python", PROGRAMS / "dagster_job.py", shape.name, executor)
