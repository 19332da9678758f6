"""The session's servers stand in for outside ones: a role that is no superuser, and a Redis database of its own."""

import pytest
from django.conf import settings

from config.ports import unused_port
from tests.cast import unique
from tests.config.operating import shop
from tests.installation import Installation, wait_for

ODD_DEFAULTS = {
    "DateStyle": "German,DMY",
    "IntervalStyle": "sql_standard",
    "standard_conforming_strings": "off",
    "default_transaction_isolation": "serializable",
    "search_path": "nowhere",
}


@pytest.fixture(scope="module")
def outside(installation):
    with installation.connect(user="postgres") as cluster:
        cluster.execute("create role guest login createdb createrole password 'p@ss'")
        cluster.execute("create database guest owner guest")
        for name, value in ODD_DEFAULTS.items():
            cluster.execute(f"alter role guest set {name} = '{value}'")
    url = f"postgresql://guest:p%40ss@{settings.BI_HOST}:{settings.BI_PORT}/guest"
    with Installation("--slots", "1", DATABASE_URL=url, REDIS_URL=f"{settings.REDIS_URL}?db=1") as tierflow:
        yield tierflow


def worker_host(outside, **variables):
    shared = {name: outside.variables[f"TIERFLOW_{name}"] for name in ("DATABASE_URL", "REDIS_URL")}
    return Installation(**shared, ENCRYPTION_KEYS=(outside.home / "encryption-keys").read_text(), **variables)


def test_no_embedded_server_starts(outside):
    assert outside.is_healthy()
    assert not (outside.home / "postgres").exists()
    assert not (outside.home / "redis").exists()


def test_a_run_works_whatever_the_defaults_of_the_role_are(outside):
    (outside.folder / "odd.yaml").write_text(
        """{tierflow: 1, workspace: odd, datasets: [{code: t, columns: {v: text}}], dtps: [{code: d, activities:
        [{code: a, target: t, operations: [insert: "select upper('é') || date '2026-01-02' as v"]}]}]}"""
    )
    shop.succeed(outside, "import", outside.folder / "odd.yaml")
    shop.succeed(outside, "run", "odd", "d")
    assert "É2026-01-02" in shop.succeed(outside, "query", "odd", "select v from t")


@pytest.mark.parametrize("locale", ["locale 'C'", "locale_provider icu icu_locale 'de'"])
def test_a_datasets_database_that_treats_text_differently_is_refused(installation, locale):
    name = unique("odd")
    with installation.connect(user="postgres") as cluster:
        cluster.execute(f"create role {name} login createdb createrole password 'password'")
        cluster.execute(f"grant connect on database postgres to {name}")
        cluster.execute(f"create database {name}_data owner {name} template template0 {locale}")
    url = f"postgresql://{name}:password@{settings.BI_HOST}:{settings.BI_PORT}/{name}"
    result = Installation(DATABASE_URL=url, REDIS_URL=settings.REDIS_URL).cli("start", "--port", "0")
    assert (result.returncode, "tierflow backup" in result.stderr) == (2, True)


def test_a_worker_with_another_secret_key_refuses_work(outside):
    result = worker_host(outside, SECRET_KEY="another").cli("worker", "--distributed")
    assert result.returncode == 2
    assert "TIERFLOW_SECRET_KEY" in result.stderr


def test_a_worker_needs_only_its_settings_and_ends_on_sigterm(outside):
    host = worker_host(outside, SECRET_KEY=(outside.home / "secret-key").read_text().strip())
    worker = host.spawn("worker", "--distributed", "--slots", "1")
    wait_for(lambda: '"pool": "distributed"' in host.output("worker"))
    worker.terminate()
    assert worker.wait(30) == 0
    assert not host.home.exists()
    assert not list(host.temporary.iterdir())


def test_an_unreachable_server_is_refused_in_one_line(installation):
    nowhere = f"postgresql://ana:hunter2@127.0.0.1:{unused_port()}/tierflow"
    result = Installation(DATABASE_URL=nowhere, REDIS_URL=settings.REDIS_URL).cli("start", "--port", "0")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "TIERFLOW_DATABASE_URL" in result.stderr
    assert "hunter2" not in result.stderr
