from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from tests.tasks.activities import sql


def test_metrics_need_the_token(installation, settings):
    assert Client().get("/metrics").status_code == 401
    assert Client().get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
    settings.METRICS_TOKEN = ""
    assert Client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


def test_metrics_count_runs_and_processes(make_space):
    space = make_space("").define(sql("select 1 / 0"))
    space.fail()
    ended = space.define(sql("select 1")).run().run.finished_at
    text = Client().get("/metrics", headers={"Authorization": "Bearer metrics-token"}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    figures = {
        (sample.name, *(sample.labels[name] for name in sorted(sample.labels))): sample.value for sample in samples
    }
    assert figures["tierflow_runs_ended_last_hour", "failed", space.code] == 1
    assert figures["tierflow_last_success_timestamp_seconds", "main", space.code] == ended.timestamp()
    assert figures["tierflow_processes_alive", "scheduler"] == 1
