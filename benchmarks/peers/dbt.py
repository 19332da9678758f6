import json

from benchmarks.peers.peer import AT_ONCE, SCHEMA, Peer
from benchmarks.shapes import Shape


class Dbt(Peer):
    name = "dbt"
    requirements = ("dbt-core==1.11.17", "dbt-postgres==1.11.0")

    def prepare(self, shapes: list[Shape]) -> None:
        for shape in shapes:
            models = {
                step.table: step.query.format(
                    source=f"{{{{ ref('{step.upstream}') }}}}" if step.upstream else f"{SCHEMA}.seed"
                )
                for step in shape.steps
            }
            self.project(shape.name, models)

    def project(self, name: str, models: dict[str, str]) -> None:
        self.environment["DBT_SEND_ANONYMOUS_USAGE_STATS"] = "false"
        target = {"type": "postgres", "schema": SCHEMA, "threads": AT_ONCE, **self.login}
        self.write(f"{name}/profiles.yml", json.dumps({name: {"target": "only", "outputs": {"only": target}}}))
        project = {"name": name, "profile": name, "models": {"+materialized": "table"}}
        self.write(f"{name}/dbt_project.yml", json.dumps(project))
        for table, query in models.items():
            self.write(f"{name}/models/{table}.sql", query)

    def run(self, shape: Shape) -> None:
        self.build(shape.name)

    def model_seconds(self, project: str) -> float:
        """Return the execution time that dbt reports for its last run."""
        results = json.loads((self.folder / project / "target/run_results.json").read_text())["results"]
        return float(sum(result["execution_time"] for result in results))

    def build(self, project: str) -> None:
        self.call("dbt", "run", "--quiet", "--no-version-check", "--log-level-file", "none", within=project)
