"""A test runs on the real engine, and neither sees nor changes anything real."""

from datetime import timedelta

from django.utils import timezone

from tasks.debug.copies import runs_with_schema
from tasks.models import DebugPartition, DtpTestResult, Run
from tasks.testing.running import discard_test_runs
from tests.cast import Cast
from tests.tasks.testing.running import problems_of, results_of
from workspaces.models import Connection
from workspaces.models.dataset import FilledColumns
from workspaces.warehouse.connections import connect_as_owner

HOST = """
datasets: [{code: rates, columns: {rate: numeric}, shared_with: [GUEST]}]
dtps: [{code: main, activities: [{code: a, target: rates, operations: [{insert: select 1000 as rate}]}]}]
"""
BODY = """
globals:
  - {name: $WS_vat, value: "0.19", controlled: true}
  - {name: $WS_unit, value: kg}
datasets:
  - {code: accounts, columns: {code: text}}
  - {code: orders, columns: {id: integer, amount: numeric, account: {type: text, references: accounts.code}}, key: [id]}
  - {code: big, view: select * from orders where amount > 5}
  - {code: bigger, view: select * from big where amount > 6}
  - {code: clicks, columns: {n: integer}, files: {connection: $WS_lake, path: "*.csv"}}
  - {code: plan, columns: {day: date, n: numeric}, typologies: [actual, budget], partition_by: day}
  - {code: seen, columns: {what: text, n: numeric}}
dtps:
  - code: real
    activities:
      - code: a
        target: accounts
        outputs: {n: {default: 3}}
        operations: [{insert: "select 'x' as code"}, {sql: "select setv('n', 1000)"}]
      - code: b
        level: 2
        target: orders
        update_reporting: true
        operations:
          - insert: select 1000 as id, 1000 as amount, 'x' as account
          - set_variables: {query: select 1000 as n, fields: [{field: n, variable: KEPT, scope: workspace}]}
  - code: called
    activities:
      - code: erp
        target: seen
        loadings: [{connection: $WS_erp, query: select 1, where: quantity > 0, columns: {what: name, n: quantity * 2}}]
  - code: main
    loops: [{code: each, for_each: select id from $WS.orders}]
    activities:
      - code: read
        target: seen
        after: [real/a]
        reads: [orders]
        parameters: {n: {type: cross_node, from: real/a, output: n}, $WS_vat: {type: global}, $WS_unit: {type: global}}
        loadings:
          - {dataset: HOST.rates, columns: {what: "'loaded'", n: rate}}
          - {dataset: clicks, columns: {what: "'clicks'", n: n}}
          - {file: corrections}
          - {connection: $WS_lake, path: "*.csv", new_only: true}
        operations:
          - insert: |
              select 'view' as what, sum(amount) as n from bigger
              union all select 'shared', sum(rate) from ${HOST}.rates
              union all select 'reporting', sum(amount) from $WS_reporting.orders
              union all values ('output', ${n}), ('stored', ${KEPT}), ('${$WS_unit}', ${$WS_vat})
          - insert: select 'pass' as what, ${id} as n
            loop: each
          - python: 'write([{"what": "script", "n": len(list(query("select * from $WS.orders")))}])'
          - set_variables: {query: select 0 as n, fields: [{field: n, variable: KEPT, scope: workspace}]}
          - export: {file: out.csv, query: select * from seen, connection: $WS_lake}
      - {code: call, level: 2, call: {dtp: called}}
      - code: duck
        level: 3
        target: plan
        typology: budget
        engine: duckdb
        slice: day = '${bizdate}'
        update_reporting: true
        operations: [{insert: "select date '2026-11-30' as day, sum(amount * rate) as n from $WS.big, HOST.rates"}]
      - code: spark
        level: 4
        target: seen
        engine: $WS_spark
        operations: [{insert: 'select "spark" as what, sum(`n`) as n from $WS_reporting.plan'}]
      - code: orphan
        level: 5
        target: orders
        condition: ${KEPT} = 1
        operations: [{insert: "select 5 as id, 'x' as account"}]
      - code: forget
        level: 6
        target: accounts
        empty: true
    tests:
      - code: everything
        date: 2026-11-30
        globals: {$WS_vat: 0.5}
        variables: {KEPT: 8}
        given_outputs: {real/a: {n: 4}}
        given:
          orders: [{id: 1, amount: 10}, {id: 2, amount: 6}]
          HOST.rates: [{rate: 2}]
          clicks: [{n: 9}]
          $WS_reporting.orders: [{amount: 11}]
          plan: [{day: 2026-11-30, n: 1, typology: actual}]
        sources:
          - {activity: read, loading: 3, rows: [{what: "007", n: 1}]}
          - {activity: called/erp, rows: [{name: erp, quantity: 3}, {name: none, quantity: 0}]}
        expect:
          seen:
            - {what: loaded, n: 2}
            - {what: clicks, n: 9}
            - {what: "007", n: 1}
            - {what: view, n: 10}
            - {what: shared, n: 2}
            - {what: reporting, n: 11}
            - {what: output, n: 4}
            - {what: stored, n: 8}
            - {what: kg, n: 0.5}
            - {what: pass, n: 1}
            - {what: pass, n: 2}
            - {what: script, n: 2}
            - {what: erp, n: 6}
            - {what: spark, n: 32}
          plan: [{n: 1, typology: actual}, {n: 32, typology: budget}]
          $WS_reporting.plan: [{n: 32}]
          big: [{id: 1}, {id: 2}]
      - code: view_as_table
        only: [duck]
        date: 2026-11-30
        given: {big: [{amount: 1}], HOST.rates: [{rate: 3}]}
        expect: {plan: [{n: 3}]}
      - {code: slice, only: [duck], date: 2026-11-29, expect_failure: slice}
      - {code: rule, only: [orphan], variables: {KEPT: 1}, expect_failure: must have values from accounts.code}
      - {code: real_children, only: [forget], given: {accounts: [{code: x}]}, expect: {accounts: []}}
      - {code: controlled, only: [read], variables: {KEPT: 1}, expect_failure: so a test cannot read it}
"""


def test_nothing_real_is_read_or_changed(make_space):
    space = make_space("name: Tests")
    host = make_space(HOST.replace("GUEST", space.code))
    for name, kind in (("erp", "database"), ("lake", "store"), ("spark", "spark")):
        # Any use of these would fail.
        Connection.objects.create(name=f"{space.code}_{name}", kind=kind, scheme="none").workspaces.add(space.workspace)
    space.update(BODY.replace("HOST", host.code))
    host.run()
    space.run("real")
    cast = Cast(space.workspace)

    results = results_of(space, actor=cast.editor)

    assert problems_of(results) == {}
    assert "ran on DuckDB" in results["everything"].log
    assert space.rows("select (select count(*) from seen), (select count(*) from $WS_reporting.plan)") == [(0, 0)]
    assert space.workspace.stored_variables.get().value == "1000"
    assert not FilledColumns.objects.filter(dataset__workspace=space.workspace).exists()
    assert not DebugPartition.objects.filter(run__workspace=space.workspace).exists()

    run_ids = {each.run_id for each in results.values()} - {None}
    discard_test_runs(timezone.now() + timedelta(days=1))
    assert not Run.objects.filter(pk__in=run_ids).exists()
    assert DtpTestResult.objects.filter(dtp=space.dtp(), verdict="passed").count() == len(results)
    with connect_as_owner() as owner:
        assert not run_ids & runs_with_schema(owner)
        patterns = [f"%debug${run_id}$%" for run_id in run_ids]
        assert not owner.execute("select from pg_namespace where nspname like any(%s)", [patterns]).fetchall()


def test_a_name_that_is_built_as_the_sql_runs_cannot_reach_real_rows(space):
    built = f"do $$ begin execute 'select * from ' || reverse('{space.code[::-1]}') || '.t'; end $$"
    space.define({"operations": [{"sql": built}]}, tests=[{"code": "a"}])
    assert "A test reads only its own copies" in problems_of(results_of(space))["a"]
