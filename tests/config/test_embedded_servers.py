import secrets

import psycopg
import pytest
import redis
from django.conf import settings


@pytest.fixture(scope="module")
def stranger(installation):
    """A login with nothing but the right to connect to the datasets, over TCP as a BI tool does."""
    name, password = f"stranger_{secrets.token_hex(4)}", secrets.token_hex(8)
    with installation.connect() as owner:
        owner.execute(f"create role {name} login password '{password}'")
        owner.execute(f"grant connect on database tierflow_data to {name}")
    address = {"host": settings.BI_HOST, "port": settings.BI_PORT}
    return {**address, "dbname": "tierflow_data", "user": name, "password": password}


def test_the_owner_is_no_superuser_and_commits_are_durable(pg):
    shown = [pg.execute(f"show {name}").fetchone()[0] for name in ("is_superuser", "fsync", "synchronous_commit")]
    assert shown == ["off", "on", "on"]


@pytest.mark.parametrize("database", ["tierflow", "postgres", "template1"])
def test_other_logins_reach_no_other_database(stranger, database):
    with pytest.raises(psycopg.OperationalError, match="permission denied for database"):
        psycopg.connect(**stranger | {"dbname": database})


@pytest.mark.parametrize(
    "statement",
    [
        "select lo_create(0)",
        "select lo_from_bytea(0, 'x')",
        "select query from pg_stat_activity",
        "select pg_stat_get_backend_activity(1)",
        "create table public.lasting ()",
    ],
)
def test_other_logins_store_nothing_and_read_nobodys_sql(stranger, statement):
    with psycopg.connect(**stranger) as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
        connection.execute(statement)


def test_the_owner_still_sees_activity(installation):
    with installation.connect("tierflow_data") as owner:
        assert owner.execute("select from pg_stat_activity where pid = pg_backend_pid()").rowcount == 1


def test_both_servers_require_passwords(installation):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(**settings.OWNER_DATABASE | {"password": "wrong"})
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(f"unix://{settings.REDIS_URL.partition('@')[2]}").ping()


def test_statements_and_their_errors_stay_out_of_the_log(installation, pg):
    with pytest.raises(psycopg.DataError):
        pg.execute("select 'confidential'::integer")
    assert "confidential" not in (installation.home / "logs" / "postgres.log").read_text()


def test_text_knows_unicode_and_sorts_by_code_point(installation):
    with installation.connect("tierflow_data") as data:
        assert data.execute("select upper('é'), 'Z' < 'a'").fetchone() == ("É", True)
