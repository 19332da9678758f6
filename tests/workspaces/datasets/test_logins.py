import psycopg
import pytest
from django.conf import settings
from psycopg.errors import InsufficientPrivilege

from tests.cast import Cast
from tests.workspaces.datasets.house import House
from workspaces.datasets.changes import changing
from workspaces.datasets.reporting import bi_address, renew_bi_login
from workspaces.datasets.sharing import readable_schemas, set_shares
from workspaces.errors import Forbidden, Refusal
from workspaces.lifecycle import update_workspace
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.install import install
from workspaces.warehouse.logins import OWN_LOGINS
from workspaces.warehouse.names import Login, password_of

N = {"n": "integer"}


def denied(house, sql, login=Login.RUNNER, **where):
    try:
        house.sql(sql, login, **where)
    except InsufficientPrivilege:
        return True
    return False


def test_logins_reach_nothing_but_their_own_rows(house):
    other = House()
    other.save("t", N)
    house.save("t", N)
    for login in OWN_LOGINS:
        for sql in (f"table {other.code}.t", f"table {other.code}_reporting.t", "drop table t", "create table u ()"):
            assert denied(house, sql, login), sql
        name = house.site().login(login)
        with pytest.raises(psycopg.OperationalError, match="permission denied for database"):
            psycopg.connect(**{**settings.OWNER_DATABASE, "user": name, "password": password_of(name)})
    assert denied(house, "insert into t values (1)", Login.READER)
    assert denied(house, "create temp table u ()", Login.READER)
    assert denied(house, f"truncate {house.code}_reporting.t")
    assert not denied(house, "create temp table u (); truncate t")


def test_the_bi_login_sees_the_reporting_layer_alone(house):
    def connect(password):
        address = bi_address(house.site())
        keywords = {"host": address["Host"], "port": address["Port"], "dbname": address["Database"]}
        return psycopg.connect(**keywords, user=address["User"], password=password, autocommit=True)

    house.save("t", N)
    house.sql(f"insert into t values (1); insert into {house.code}_reporting.t values (2)")
    first = renew_bi_login(house.actor, house.workspace, "prod")
    with connect(first) as bi:
        assert bi.execute("table t").fetchall() == [(2,)]
        for sql in (f"table {house.code}.t", "delete from t"):
            with pytest.raises(InsufficientPrivilege):
                bi.execute(sql)
        renew_bi_login(house.actor, house.workspace, "prod")
        with pytest.raises(psycopg.OperationalError):
            bi.execute("table t")
    with pytest.raises(psycopg.OperationalError, match="password"):
        connect(first)


def test_no_login_learns_the_size_of_another_workspace_and_bi_writes_nothing(house):
    other = House()
    for each in (house, other):
        each.save("t", N, key=["n"])
        each.sql("insert into t values (1), (2), (3)")
    with connect_as_owner() as owner:
        [(hidden,)] = owner.execute("select %s::regclass::oid", [f"{other.code}.t"])
    password = renew_bi_login(house.actor, house.workspace, "prod")
    login = {"user": house.site().login(Login.BI), "password": password, "autocommit": True}
    refused = [f"select {name}({hidden})" for name in ("pg_stat_get_live_tuples", "pg_relation_size", "pg_table_size")]
    refused += ["select reltuples from pg_class", "select relpages from pg_class"]
    with psycopg.connect(**settings.DATA_DATABASE | login) as bi:
        for run in (house.sql, lambda sql: bi.execute(sql).fetchall()):
            assert run(f"select tierflow.size({hidden})") == [(None,)]
            for code, is_seen in ((other.code, False), (f"{house.code}_reporting", True)):
                assert bool(run(f"select * from pg_stat_user_tables where schemaname = '{code}'")) == is_seen
        assert bi.execute("select table_name from information_schema.tables where table_name = 't'").rowcount == 1
        assert all(denied(house, sql) for sql in refused)
        for sql in (*refused, "insert into tierflow.receipts values (gen_random_uuid())", "select pg_advisory_lock(0)"):
            with pytest.raises(InsufficientPrivilege):
                bi.execute(sql)


def test_a_start_repairs_logins_and_makes_missing_ones(house):
    house.save("t", N)
    house.sql("alter role current_user set work_mem = '99kB'; alter role current_user password 'mine'")
    install()
    assert house.sql("show work_mem") != [("99kB",)]
    with connect_as_owner() as owner:
        owner.execute('drop owned by "{0}"; drop role "{0}"'.format(house.site().login(Login.RUNNER)))
    install()
    assert not denied(house, "insert into t values (1)")


def test_a_share_gives_one_dataset_outlives_changes_and_can_be_taken_back(house):
    guest = House()
    house.save("t", N, typologies=["a"])
    house.save("private", N)
    assert house.share("t", guest) == [f"Dataset t: shared with {guest.code}."]
    house.save("t", {"first": "text", **N}, typologies=["a", "b"])
    for login in OWN_LOGINS:
        assert not denied(guest, f"table {house.code}.t", login)
        for sql in ("table {}.private", "table {}_reporting.t", "delete from {}.t"):
            assert denied(guest, sql.format(house.code), login)
    assert readable_schemas(guest.workspace, "prod") == {guest.code: guest.code, house.code: house.code}
    house.share("t")
    assert denied(guest, f"table {house.code}.t")
    assert readable_schemas(guest.workspace, "prod") == {guest.code: guest.code}


def test_development_reads_development_once_both_have_one(house):
    guest = House()
    house.save("t", N)
    house.share("t", guest)
    update_workspace(guest.actor, guest.workspace, mode="dev_prod")
    assert not denied(guest, f"table {house.code}.t", env="dev")
    update_workspace(house.actor, house.workspace, mode="dev_prod")
    assert readable_schemas(guest.workspace, "dev")[house.code] == f"{house.code}_dev"
    for env, own, other in (("dev", "_dev", ""), ("prod", "", "_dev")):
        assert not denied(guest, f"table {house.code}{own}.t", env=env)
        assert denied(guest, f"table {house.code}{other}.t", env=env)
    assert denied(house, f"table {house.code}.t", env="dev")


def test_sharing_takes_an_admin_and_another_workspace(house):
    house.save("t", N)
    with pytest.raises(Forbidden), changing(None) as change:
        set_shares(change, Cast(house.workspace).editor, house.workspace, "t", ["any"])
    for code, message in (("nowhere", "no workspace nowhere"), (house.code, "Name another")):
        with pytest.raises(Refusal, match=message), changing(None) as change:
            set_shares(change, house.actor, house.workspace, "t", [code])


def test_a_start_takes_back_a_grant_whose_share_was_never_saved(house):
    guest = House()
    house.save("t", N)
    house.share("t", guest)
    house.workspace.shares.all().delete()
    assert not denied(guest, f"table {house.code}.t")
    install()
    assert denied(guest, f"table {house.code}.t")
