"""Nothing that an analyst's SQL can lock holds up Tierflow's own work."""

import pytest
from psycopg.errors import InsufficientPrivilege

from workspaces.warehouse.connections import connect
from workspaces.warehouse.install import install
from workspaces.warehouse.logins import repair_login
from workspaces.warehouse.names import Login, Site

WORKSPACE = """
datasets: [{code: t, columns: {n: integer}}]
dtps: [{code: main, activities: [{code: A, target: t, operations: [{insert: select 1 as n}]}]}]
"""


def test_a_login_that_holds_every_lock_it_can_blocks_no_start_workspace_or_debug_run(make_space):
    space = make_space(WORKSPACE)
    site, latest = Site.of(space.workspace, "prod"), space.run()["id"]
    with connect(site, Login.RUNNER) as analyst:
        for statement in (
            "lock table tierflow.locks in share mode",
            "lock table tierflow.receipts in share mode",
            "lock table pg_settings",
            "select from tierflow.locks for update",
        ):
            with pytest.raises(InsufficientPrivilege), analyst.transaction():
                analyst.execute(statement)
        # Preparing a statement locks its table without any right on it.
        analyst.execute(
            f"""
            set idle_in_transaction_session_timeout = '60s'; begin;
            prepare mine as delete from tierflow.locks;
            select pg_advisory_lock(n) from generate_series(0, 9) n;
            select pg_advisory_lock(a, b) from generate_series(0, 3) a, generate_series({latest}, {latest + 9}) b
            """
        )
        install()
        repair_login(site, Login.READER)
        make_space(WORKSPACE).run(trigger="debug")
        assert analyst.execute("select 1").fetchall() == [(1,)]
