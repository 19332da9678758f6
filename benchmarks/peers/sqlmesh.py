import json

from benchmarks.peers.peer import AT_ONCE, SCHEMA, Peer
from benchmarks.shapes import COLUMNS, Shape


class SqlMesh(Peer):
    name = "SQLMesh"
    requirements = ("sqlmesh==0.236.4", "psycopg2-binary==2.9.13")

    def prepare(self, shapes: list[Shape]) -> None:
        self.environment["SQLMESH__DISABLE_ANONYMIZED_ANALYTICS"] = "true"
        login = {"database" if key == "dbname" else key: value for key, value in self.login.items()}
        connection = {"type": "postgres", "concurrent_tasks": AT_ONCE, **login}
        columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
        for shape in shapes:
            settings = {
                "gateways": {"only": {"connection": connection, "state_schema": f"state_{shape.name}"}},
                "model_defaults": {"dialect": "postgres"},
                "disable_anonymized_analytics": True,
            }
            self.write(f"{shape.name}/config.yaml", json.dumps(settings))
            for step in shape.steps:
                # With partial intervals allowed, --ignore-cron runs a model every time.
                model = f"model (name {SCHEMA}.{step.table}, kind full, allow_partials true, columns ({columns}));"
                query = step.query.format(source=f"{SCHEMA}.{step.upstream or 'seed'}")
                self.write(f"{shape.name}/models/{step.table}.sql", f"{model}\n{query}")
            self.call("sqlmesh", "plan", "--auto-apply", "--no-prompts", within=shape.name)

    def run(self, shape: Shape) -> None:
        self.call("sqlmesh", "run", "--ignore-cron", "--skip-janitor", within=shape.name)
