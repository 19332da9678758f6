"""TLS to a PostgreSQL that accepts nothing else: as the installation's own server, and through a connection."""

import shutil
import tempfile
from pathlib import Path

import psycopg
import pytest
from django.test import override_settings
from django.urls import reverse

from config.home import Home
from config.ports import LOOPBACK, unused_port
from config.servers import postgres
from tests.cast import Cast, unique
from tests.config.operating import shop
from tests.installation import Installation, wait_for
from tests.spaces import Space
from tests.tasks.api.calling import Caller
from workspaces.errors import Refusal
from workspaces.models import Connection, User
from workspaces.sources.connections import try_connection


@pytest.fixture(scope="module")
def port(certificate):
    with tempfile.TemporaryDirectory(prefix="tierflow-test-") as folder:
        home, port = Home(Path(folder)), unused_port()
        home.make_folders()
        with override_settings(BI_PORT=port):
            server = postgres.service(home, slots=1)
        data = home.path / "postgres" / "data"
        for source, name in ((certificate.path, "server.crt"), (certificate.key, "server.key")):
            shutil.chown(shutil.copy(source, data / name), data.stat().st_uid)
        (data / "pg_hba.conf").write_text("hostssl all all all scram-sha-256\n")
        server.command += ["--ssl=on", "--fsync=off"]
        server.start()
        try:
            address = f"host={LOOPBACK} port={port} user=postgres password={home.read('superuser-password')}"
            wait_for(lambda: psycopg.pq.PGconn.ping(address.encode()) == psycopg.pq.Ping.OK)
            with psycopg.connect(address, autocommit=True) as cluster:
                cluster.execute("create role guest login createdb createrole password 'sesame'")
            yield port
        finally:
            server.stop()
            home.remove_sockets()


def outside(port, redis_port, certificate, host=LOOPBACK, authority=None):
    checks = f"sslmode=verify-full&sslrootcert={(authority or certificate).path}"
    return Installation(
        *("--slots", "1"),
        DATABASE_URL=f"postgresql://guest:sesame@{host}:{port}/tierflow?{checks}",
        REDIS_URL=f"rediss://{LOOPBACK}:{redis_port}/1?ssl_ca_certs={certificate.path}",
    )


def test_an_installation_runs_on_servers_that_speak_only_tls(port, redis_port, certificate):
    with outside(port, redis_port, certificate) as tierflow:
        (tierflow.folder / "shop.yaml").write_text(
            """{tierflow: 1, workspace: shop, datasets: [{code: t, columns: {v: integer}}], dtps: [{code: d,
            activities: [{code: a, target: t, operations: [insert: "select 7 as v"]}]}]}"""
        )
        shop.succeed(tierflow, "import", tierflow.folder / "shop.yaml")
        shop.succeed(tierflow, "run", "shop", "d")
        assert shop.rows(tierflow, "table t") == [["7"]]


def test_an_installation_refuses_a_wrong_certificate(port, redis_port, certificate, other_certificate):
    for wrong in ({"authority": other_certificate}, {"host": "localhost"}):
        result = outside(port, redis_port, certificate, **wrong).cli("start", "--port", "0")
        assert (result.returncode, "certificate" in result.stderr, "CREATEDB" in result.stderr) == (2, True, False)


@pytest.fixture
def definition(port, certificate):
    login = {"host": LOOPBACK, "port": port, "database": "postgres", "user": "guest", "password": "sesame"}
    return login | {"name": unique("erp"), "sslmode": "verify-full", "ca_certificate": certificate.path.read_text()}


def test_a_loading_reads_through_a_verified_connection(definition):
    api, space = Caller(User.system()), Space("datasets: [{code: t, columns: {v: integer}}]")
    created = api.post("connections", {"definition": definition | {"workspaces": [space.code]}})
    assert "sesame" not in str(created)
    path = f"connections/{created['id']}"
    # What was read can be saved again, and keeps the password.
    assert api.put(path, {"definition": created["definition"], "revision": 1})["revision"] == 2
    api.refused(409, "PUT", path, {"definition": created["definition"], "revision": 1})
    space.define({"target": "t", "loadings": [{"connection": definition["name"], "query": "select 7 as v"}]}).run()
    assert space.column("table t") == [7]


def test_a_connection_refuses_a_wrong_certificate(definition, certificate, other_certificate, settings):
    def tried(**changes):
        created = Caller(User.system()).post(
            "connections", {"definition": definition | changes | {"name": unique("c")}}
        )
        return try_connection(User.system(), Connection.objects.get(pk=created["id"]))

    other = other_certificate.path.read_text()
    for wrong in ({"ca_certificate": other}, {"ca_certificate": ""}, {"host": "localhost"}):
        with pytest.raises(Refusal, match=r"certificate verify failed|does not match host name"):
            tried(**wrong)
    assert tried(ca_certificate=f"# Autorité\n{other}{definition['ca_certificate']}").endswith(", encrypted.")
    settings.SYSTEM_CA_FILE = str(certificate.path)
    assert tried(ca_certificate="").endswith(", encrypted.")


def test_a_certificate_that_would_not_be_used_is_not_saved(definition, certificate):
    api, text = Caller(User.system()), definition["ca_certificate"]
    for wrong, reason in (
        ({"ca_certificate": text[:200]}, "PEM format"),
        ({"ca_certificate": text + certificate.key.read_text()}, "private key"),
        ({"sslmode": "prefer"}, "only with the encryption"),
    ):
        assert reason in api.refused(422, "POST", "connections", {"definition": definition | wrong})["error"]
    assert not api.items(f"connections?name={definition['name']}")


def test_a_certificate_is_pasted_in_the_browser(definition, page):
    Cast().sign_in(page, "root").goto(reverse("connection_list"))
    page.get_by_text("New connection").first.click()
    page.get_by_role("button", name="To PostgreSQL").click()
    fields = {"new_password" if name == "password" else name: value for name, value in definition.items()}
    page.locator("[name=sslmode]").select_option(fields.pop("sslmode"))
    for name, value in fields.items():
        page.locator(f"[name={name}]").fill(str(value))
    page.get_by_role("button", name="Save").click()
    saved = wait_for(Connection.objects.filter(name=definition["name"]).first)
    assert try_connection(User.system(), saved).endswith(", encrypted.")
