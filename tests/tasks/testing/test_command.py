"""`tierflow test` on a bare host: it starts its own PostgreSQL, and leaves nothing behind."""

import signal
import subprocess
from xml.etree import ElementTree

import psutil

from tests.installation import Installation, wait_for

FILE = """\
tierflow: 1
workspace: close
mode: dev_prod
four_eyes: true
distributed: true
members: {nobody_here: editor}
globals: [{name: vat, controlled: true, owner: nobody_here}]
datasets:
  - {code: total, columns: {amount: numeric}, shared_with: [elsewhere], stewards: [nobody_here]}
  - {code: clicks, columns: {n: integer}, files: {connection: lake, path: "*.csv"}}
  - {code: factors, columns: {factor: integer}, seed: true, rows: "factor\\n2\\n"}
  - {code: derived, renamed_from: earlier}
dtps:
  - code: main
    triggers: [{files: {connection: inbox, paths: ["*.csv"]}}, {dataset: hr.staff}]
    activities:
      - code: sum
        target: total
        distributed: true
        loadings: [{connection: erp, query: select amount from sales}]
        operations:
          - insert: select rate * factor * ${vat} * ${scale} as amount from ${finance}.rates, factors where code = 'a'
          - export: {file: a.csv, query: table total, connection: outbox, mail_to: [nobody_here]}
      - code: spark
        level: 2
        engine: cluster
        target: derived
        operations: [{insert: select count(*) as n from total}]
    tests:
      - &passing
        code: passing
        globals: {vat: 0.5, scale: 10}
        given: {finance.rates: [{code: 1, rate: 3}, {code: a, rate: 4}]}
        sources: [{activity: sum, rows: [{amount: 1}]}]
        expect: {total: [{amount: 1}, {amount: 40}], derived: [{n: 2}]}
      - <<: *passing
        code: failing
        expect: {total: [{amount: 1}, {amount: 41}]}
  - code: slow
    activities: [{code: a, operations: [{sql: select pg_sleep(600)}]}]
    tests: [{code: sleeps}]
"""


def test_it_reports_and_cleans_up_without_an_installation():
    host = Installation(DATABASE_URL="not an address")
    path, report = host.folder / "close.yaml", host.folder / "report.xml"
    path.write_text(FILE)
    line = FILE.splitlines().index("        expect: {total: [{amount: 1}, {amount: 41}]}") + 1

    done = host.cli("test", path, "--only", "main", "--junit", report, timeout=300)

    assert (done.returncode, done.stderr) == (1, "")
    assert f"{path}, line {line}: The rows of total differ: 1 missing, 1 unexpected, 1 equal." in done.stdout
    assert "*41*     | *40.0*" in done.stdout
    assert done.stdout.endswith("passed  main/passing\n2 tests: 1 failed, 1 passed.\n")
    cases = {case.get("name"): case for case in ElementTree.parse(report).iter("testcase")}
    assert [name for name, case in cases.items() if case.find("failure") is not None] == ["failing"]
    assert not host.home.exists()
    assert not list(host.temporary.iterdir())

    process = host.spawn("test", path, "--only", "main/pass*", "--only", "slow", stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "passed  main/passing\n"
    (host.home,) = host.temporary.glob("tierflow-test-*")
    with host.connect(user="postgres") as cluster:
        wait_for(lambda: cluster.execute("select from pg_stat_activity where wait_event = 'PgSleep'").rowcount)
    servers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == -signal.SIGTERM
    process.stdout.close()
    wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in servers))
    assert not list(host.temporary.iterdir())
    host.remove()
