"""The workspace of the OpenAPI document's examples. Each change has an object of its own, so any order works."""

from datetime import date

from tasks.debug.trials import start_trial
from tasks.production.backfills import BackfillRequest, start_backfill
from tasks.production.publish_requests import ask_to_publish
from tasks.production.publishing import next_release, publish
from tests.cast import Cast, unique
from tests.spaces import Space
from tests.tasks.api.calling import Caller
from tests.tasks.api.world import failed_backfill, finished_export, operations
from tests.workspaces.history.ledger import load_rows
from variables.globals import find_global
from variables.grants import grant
from variables.requests import RequestDetails, request_use
from workspaces.datasets.row_locks import lock_rows
from workspaces.models import Connection, User

FILE = """
mode: dev_prod
datasets:
  - {code: orders, columns: &columns {region: text, amount: numeric}}
  - {code: totals, columns: *columns}
  - {code: returns, columns: *columns}
  - {code: spare, columns: *columns}
  - {code: quotas, columns: *columns, key: [region]}
  - {code: rates, columns: *columns, key: [region]}
  - {code: clients, columns: *columns}
  - {code: customers, columns: *columns}
templates: [{code: some_orders, insert: table orders}, {code: spare, insert: table orders}]
dtps:
  - code: daily
    triggers: [{upload: never}]
    parameters: {floor: {default: 0}}
    activities:
      - {code: sum, target: totals, operations: [{insert: table orders}, {export: {file: a.csv, query: table totals}}]}
  - {code: weekly}
  - {code: tested, activities: [{code: a}], tests: [{code: north_only, expect: {totals: [{region: north}]}}]}
  - {code: spare}
  - {code: proposed, activities: [{code: a}]}
  - {code: declined, activities: [{code: a}]}
  - {code: edited, parameters: {floor: {default: 0}}, activities: [{code: sum}, {code: spare}]}
  - {code: broken, activities: [{code: a, operations: [{check: {query: select 1}}]}]}
"""
ADDRESS = {"host": "127.0.0.1", "database": "erp", "user": "reader"}


class Shop(Cast):
    def __init__(self):
        self.space = Space(FILE, "shop")
        super().__init__(self.space.workspace)
        self.caller = Caller(self.admin)
        for code in ("rates", "customers"):
            load_rows(self.workspace, "dev", code, "region,amount\nnorth,1\n")
        for version in (b"region,amount\nnorth,1.5\n", b"region,amount\nnorth,2.5\n"):
            self.caller.send("POST", "workspaces/shop/uploads?name=corrections", version)
        User.objects.get_or_create(username="ana")
        self.space.update({"members": {"ana": "viewer"}})
        self.spare, self.granted, *asked = (unique("g") for _ in range(4))
        names = ["staff_discount", "trade_margin", self.spare, self.granted, *asked]
        self.space.update({"globals": [{"name": name, "controlled": True} for name in names]}, self.admin)
        grant(self.admin, [find_global(self.granted)], self.workspace, None)
        self.own, self.others = (
            request_use(actor, RequestDetails([name], self.workspace, None, "Tax"))[0]
            for actor, name in zip((self.admin, self.editor), asked, strict=True)
        )
        lock_rows(self.admin, self.workspace, "dev", "central", {"region": ["central"]}, "Audited", ["totals"])
        ask_to_publish(self.editor, next_release(self.space.dtp("declined")), "", False)
        system, daily = User.system(), self.space.dtp("daily")
        self.version = publish(system, daily)[0]
        self.backfill = start_backfill(system, daily, BackfillRequest(date(2026, 1, 1), date(2026, 1, 1)))
        self.connections = [Connection.objects.create(name=name, **ADDRESS) for name in ("crm", unique("spare"))]
        self.run, self.failed = self.space.run("daily").run, self.space.fail("broken").run
        self.trial, self.baseline = start_trial(system, self.failed.steps.get(code="a"))

    def ids(self):
        """Return the id for each operation's path."""
        home, dtp = self.workspace, self.space.dtp
        dataset = lambda code: home.datasets.get(code=code, environment="dev")  # noqa: E731
        by_path = {
            "datasets": dataset("returns"),
            "dtps": dtp("daily"),
            "activities": dtp("edited").activities.get(code="sum"),
            "templates": home.templates.get(code="some_orders"),
            "runs": self.run,
            "exports": finished_export(self.admin, home),
            "run-files": self.run.files.get(),
            "failed-checks": self.failed.failed_checks.get(),
            "attempts": self.run.steps.get(code="sum"),
            "backfills": self.backfill,
            "versions": self.version,
            "globals": find_global("staff_discount"),
            "requests": self.own,
            "grants": find_global(self.granted).grants.get(),
        }
        by_path["connections"] = self.connections[0]
        apart = {
            "delete_connection": self.connections[1],
            "delete_dataset": dataset("spare"),
            "edit_rows": dataset("quotas"),
            "review_edit": dataset("quotas"),
            "read_changed_rows": dataset("rates"),
            "read_row_history": dataset("rates"),
            "run_tests": dtp("tested"),
            "read_test_results": dtp("tested"),
            "draft_test": self.space.run("tested", trigger="debug").run,
            "save_dtp": dtp("weekly"),
            "delete_dtp": dtp("spare"),
            "create_activity": dtp("edited"),
            "delete_activity": dtp("edited").activities.get(code="spare"),
            "delete_template": home.templates.get(code="spare"),
            "ask_to_publish": dtp("proposed"),
            "decline_publish_request": dtp("declined"),
            "delete_export": finished_export(self.admin, home),
            "read_trial": self.trial,
            "resume_run": self.failed,
            "continue_backfill": failed_backfill(self.space, "broken"),
            "delete_global": find_global(self.spare),
            "decide_request": self.others,
        }
        paths = {name: path for name, (_, path) in operations().items() if "{id}" in path}
        return {name: apart.get(name, by_path[path.split("/")[3]]).pk for name, path in paths.items()}
