from benchmarks.peers.peer import PROGRAMS, PSYCOPG, Peer
from benchmarks.shapes import Shape
from config.ports import unused_port


class Prefect(Peer):
    name = "Prefect"
    requirements = ("prefect==3.10.0", PSYCOPG)

    def prepare(self, shapes: list[Shape]) -> None:
        self.prepare_program(shapes)
        port = str(unused_port())
        api = f"http://127.0.0.1:{port}/api"
        self.environment |= {
            "PREFECT_API_URL": api,
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": self.address("postgresql+asyncpg"),
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
            "PREFECT_SERVER_UI_ENABLED": "false",
            "PREFECT_LOGGING_LEVEL": "WARNING",
        }
        self.serve("prefect", "server", "start", "--host", "127.0.0.1", "--port", port, health=f"{api}/health")

    def run(self, shape: Shape) -> None:
        self.call("python", PROGRAMS / "prefect_flow.py", shape.name)
