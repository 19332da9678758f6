import secrets

from benchmarks.bench import expect
from benchmarks.peers.peer import AT_ONCE, PROGRAMS, PSYCOPG, Peer
from benchmarks.shapes import Shape
from config.ports import unused_port
from tests.installation import wait_for


class Airflow(Peer):
    name = "Airflow"
    requirements = ("apache-airflow==3.4.1", "apache-airflow-providers-postgres==7.1.2", PSYCOPG)
    slow = True

    def prepare(self, shapes: list[Shape]) -> None:
        self.prepare_program(shapes)
        port = str(unused_port())
        url = f"http://127.0.0.1:{port}"
        self.write("dags/shapes.py", (PROGRAMS / "airflow_dags.py").read_text())
        self.environment |= {
            "PYTHONPATH": str(PROGRAMS),
            "AIRFLOW_HOME": str(self.folder),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": self.address("postgresql+psycopg"),
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__PARALLELISM": str(AT_ONCE),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
            "AIRFLOW__API__BASE_URL": url,
            "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
            "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.1",
        }
        self.call("airflow", "db", "migrate")
        self.call("airflow", "dags", "reserialize")
        self.serve("airflow", "api-server", "--host", "127.0.0.1", "--port", port, health=f"{url}/api/v2/version")
        self.serve("airflow", "scheduler", "--skip-serve-logs")
        beating = "select from job where job_type = 'SchedulerJob' and state = 'running'"
        wait_for(lambda: self.connection.execute(beating).rowcount, 180, "Airflow's scheduler")

    def run(self, shape: Shape) -> None:
        self.call("airflow", "dags", "trigger", shape.name)
        ended = "select state from dag_run where dag_id = %s and state in ('success', 'failed')"
        state = wait_for(lambda: self.connection.execute(ended, [shape.name]).fetchone(), 600, "Airflow's run")
        expect(f"Airflow's run of {shape.name}", state, ("success",))
