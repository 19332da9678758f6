"""A Dev-Prod workspace with one of everything, and one good request for each operation."""

from dataclasses import dataclass
from datetime import date, timedelta

from django.conf import settings

from tasks.api.urls import openapi
from tasks.debug.trials import start_trial
from tasks.production.backfills import BackfillRequest, start_backfill
from tasks.production.publishing import publish
from tests.cast import Cast, new_user, unique
from tests.spaces import Space
from tests.tasks.api.calling import Caller
from variables.globals import find_global
from variables.grants import grant
from variables.requests import RequestDetails, request_use
from workspaces.exports.downloads import ExportRequest, start_export, wait_for_file
from workspaces.models import Connection, User
from workspaces.sources.connections import save_connection

CONTROLLED, SECRET = "planted-controlled-value", "Hush4Now9Xy7Zq"
FILE = """
mode: dev_prod
globals:
  - {{name: {rate}, value: {controlled}, dev_value: {controlled}-dev, controlled: true}}
  - {{name: {key}, kind: secret, value: {secret}}}
datasets:
  - {{code: orders, columns: {{id: integer}}}}
  - {{code: spare, columns: {{id: integer}}}}
  - {{code: accounts, columns: {{id: integer}}, key: [id]}}
  - {{code: mapping, columns: {{id: integer}}, key: [id]}}
templates: [{{code: shared, sql: select 1}}]
dtps:
  - code: ".."
    triggers: [{{upload: never}}]
    activities: [{{code: "$(x);#%s", target: orders, empty: true, operations: [{{insert: select 1 as id}}]}}]
  - {{code: spare, activities: [{{code: a}}]}}
  - code: report
    activities:
      - code: a
        operations: [{{export: {{file: a.csv, query: select 1}}}}, {{check: {{query: select 1, severity: warn}}}}]
  - {{code: draft, activities: [{{code: a}}], tests: [{{code: a, expect: {{orders: [{{id: 1}}]}}}}]}}
  - code: leaky
    activities:
      - code: a
        outputs: {{out: {{}}}}
        operations:
          - sql: select setv('out', '${{{rate}}}')
          - export: {{file: "${{{rate}}}.csv", query: "select '${{{rate}}}'"}}
          - check: {{query: "select '${{{rate}}}'", message: "${{{rate}}}", severity: warn}}
          - shell: echo "${{{rate}}}" "${{{key}}}"
      - code: b
        after: [a]
        parameters: {{got: {{type: cross_node, from: a, output: out}}}}
        operations: [{{sql: "select '${{got}}'::integer"}}]
"""
ROLES = ["outsider", "viewer", "operator", "editor", "admin", "root"]
UNTIL = date.today() + timedelta(days=9)  # noqa: DTZ011


@dataclass(frozen=True)
class Call:
    """`role` is the least that may make it. `unseen` names the roles for which its object does not exist."""

    role: str
    method: str
    path: str
    body: object = b""
    unseen: tuple = ("outsider",)


def operations():
    """Return, by id, each operation's method and path, from the OpenAPI document."""
    paths = openapi()["paths"].items()
    return {each["operationId"]: (method.upper(), path) for path, methods in paths for method, each in methods.items()}


def finished_export(user, workspace):
    export = start_export(user, ExportRequest(workspace, "dev", "select 1", "one", "csv"))
    wait_for_file(export)
    return export


def failed_backfill(space, dtp):
    backfill = start_backfill(User.system(), space.dtp(dtp), BackfillRequest(date(2026, 1, 1), date(2026, 1, 1)))
    assert space.wait(backfill.runs.get())["state"] == "failed"
    return backfill


class World(Cast):
    def __init__(self):
        self.rate, self.key, self.unused = unique("rate"), unique("key"), unique("unused")
        self.space = Space(FILE.format(rate=self.rate, key=self.key, controlled=CONTROLLED, secret=SECRET))
        super().__init__(self.space.workspace)
        self.space.update({"globals": [{"name": self.unused, "controlled": True}]})
        system, self.dtp = User.system(), self.space.dtp("..")
        self.draft = self.space.dtp("draft")
        self.version = publish(system, self.dtp)[0]
        self.backfill = start_backfill(system, self.dtp, BackfillRequest(date(2026, 1, 1), date(2026, 1, 1)))
        self.run = self.space.fail("leaky").run
        self.debug_run = self.space.run("draft", actor=self.editor, trigger="debug").run
        self.stopped_backfill = failed_backfill(self.space, "leaky")
        report = self.space.run("report")
        self.file, self.check = report["files"][0], report.entry("a")["failed_checks"][0]
        self.checking = report.run.steps.get(code="a")
        self.trial, self.baseline = start_trial(system, self.checking)
        self.space.wait(self.trial)
        grant(system, [find_global(self.rate)], new_user(), UNTIL)
        self.requests = request_use(self.editor, RequestDetails([self.rate, self.key], self.workspace, UNTIL, "Tax"))
        self.add_steward("mapping")
        self.export = finished_export(self.viewer, self.workspace)
        self.callers = {role: Caller(getattr(self, role)) for role in (*ROLES, "steward")}
        self.callers["editor"].send("POST", f"workspaces/{self.workspace.code}/uploads?name=rows", b"id\n0\n")

    def calls(self):
        """Return the requests, in an order in which all of them succeed."""
        home, dtp, run = f"workspaces/{self.workspace}", f"dtps/{self.dtp.pk}", f"runs/{self.run.pk}"
        spare, backfill = self.space.dtp("spare"), f"backfills/{self.backfill.pk}"
        dataset = f"datasets/{self.workspace.datasets.get(code='spare', environment='dev').pk}"
        loaded, keyed = (
            f"datasets/{self.workspace.datasets.get(code=code, environment='dev').pk}"
            for code in ("orders", "accounts")
        )
        activity = f"activities/{spare.activities.get().pk}"
        template = f"templates/{self.workspace.templates.get().pk}"
        attempt = f"attempts/{self.run.steps.get(code='a').pk}"
        variable = f"globals/{find_global(self.unused).pk}"
        mine, other = (f"requests/{each.pk}" for each in self.requests)
        granted = f"grants/{find_global(self.rate).grants.get().pk}"
        days, strangers = {"first_day": "2026-01-02", "last_day": "2026-01-02"}, ("outsider", "viewer", "operator")
        file = f"tierflow: 1\nworkspace: {self.workspace}\ndtps: [{{code: imported}}]".encode()
        rows = {"rows": [{"after": {"id": "1"}}], "comment": "New"}
        other_name = {"kind": "column", "old": "spare.id", "new": "number"}
        wanted = {"variables": [self.unused], "workspace": self.workspace.code, "reason": "Tax"}
        export, others = f"exports/{self.export.pk}", tuple(role for role in ROLES if role != "viewer")

        def new(code, **definition):
            return {"definition": {"code": code, **definition}}

        def edit(code, revision=1, **definition):
            return new(code, **definition) | {"revision": revision}

        address = {"host": "127.0.0.1", "database": "erp", "user": "reader"}
        connection = f"connections/{Connection.objects.create(name=unique('erp'), **address).pk}"
        defined, renamed = ({"definition": {"name": unique("erp"), **address}} for _ in range(2))

        own = settings.OWNER_DATABASE
        place = {"host": own["host"], "port": own["port"], "database": own["dbname"], "user": own["user"]}
        browsed = Connection(name=unique("own"), sslmode="prefer", **place)
        save_connection(User.system(), browsed, own.get("password", ""), [self.workspace])
        table = f"connection={browsed}&schema_name=public&name=django_migrations"

        return {
            "find_tables": Call("editor", "GET", f"{home}/tables?connection={browsed}&q=migrations"),
            "list_table_columns": Call("editor", "GET", f"{home}/tables/columns?{table}"),
            "list_connections": Call("root", "GET", "connections", unseen=()),
            "create_connection": Call("root", "POST", "connections", defined, ()),
            "read_connection": Call("root", "GET", connection, unseen=()),
            "save_connection": Call("root", "PUT", connection, renamed | {"revision": 1}, ()),
            "review_connection_rename": Call("root", "POST", f"{connection}/renames/review", {"new": "other"}, ()),
            "delete_connection": Call("root", "DELETE", connection, unseen=()),
            "list_workspaces": Call("outsider", "GET", "workspaces", unseen=()),
            "read_workspace": Call("viewer", "GET", home),
            "export_workspace": Call("viewer", "GET", f"{home}/file"),
            "export_folder": Call("viewer", "GET", f"{home}/folder"),
            "read_file_schema": Call("outsider", "GET", "file-schema", unseen=()),
            "import_workspace": Call("editor", "POST", "imports", file),
            "list_datasets": Call("viewer", "GET", f"{home}/datasets"),
            "create_dataset": Call("editor", "POST", f"{home}/datasets", new("made", columns={"id": "text"})),
            "read_dataset": Call("viewer", "GET", dataset),
            "review_dataset": Call("editor", "POST", f"{dataset}/review", edit("spare", columns={"id": "bigint"})),
            "save_dataset": Call("editor", "PUT", dataset, edit("spare", columns={"id": "bigint"})),
            "read_profile": Call("viewer", "GET", f"{dataset}/profile"),
            "read_rows": Call("viewer", "GET", f"{dataset}/rows"),
            "export_dataset": Call("viewer", "GET", f"{dataset}/export"),
            "withdraw_rows": Call("editor", "POST", f"{dataset}/withdraw", {"all": True}),
            "review_edit": Call("editor", "POST", f"{keyed}/edits/review", rows),
            "edit_rows": Call("editor", "POST", f"{keyed}/edits", rows),
            "list_dataset_files": Call("viewer", "GET", f"{dataset}/files"),
            "forget_files": Call("editor", "POST", f"{dataset}/files/forget", {"paths": []}),
            "read_stewards": Call("viewer", "GET", f"{dataset}/stewards"),
            "save_stewards": Call("admin", "PUT", f"{dataset}/stewards", {"stewards": [self.viewer.username]}),
            "review_rename": Call("editor", "POST", f"{home}/renames/review", other_name),
            "rename": Call("editor", "POST", f"{home}/renames", other_name),
            "delete_dataset": Call("editor", "DELETE", dataset),
            "run_query": Call("viewer", "POST", f"{home}/query", {"sql": "table orders"}),
            "export_query": Call("viewer", "POST", f"{home}/query/export", {"sql": "table orders"}),
            "list_exports": Call("viewer", "GET", f"{home}/exports"),
            "read_export": Call("viewer", "GET", export, unseen=others),
            "download_export": Call("viewer", "GET", f"{export}/file", unseen=others),
            "delete_export": Call("viewer", "DELETE", export, unseen=others),
            "load_file": Call("editor", "POST", f"{home}/loads?dataset=orders", b"id\n1\n"),
            "upload_file": Call("editor", "POST", f"{home}/uploads?name=rows", b"id\n1\n"),
            "restore_upload": Call("editor", "POST", f"{home}/uploads/restore?name=rows&version=1"),
            "list_dataset_changes": Call("viewer", "GET", f"{loaded}/history"),
            "read_changed_rows": Call("viewer", "GET", f"{loaded}/history/rows"),
            "read_row_history": Call("viewer", "GET", f"{keyed}/history/row?key=1"),
            "undo_changes": Call("editor", "POST", f"{home}/undo", {"dataset": "orders"}),
            "read_history_space": Call("viewer", "GET", f"{home}/history"),
            "read_lineage": Call("viewer", "GET", f"{home}/lineage?focus=orders"),
            "purge_history": Call("admin", "POST", f"{home}/history/purge", {"dataset": "orders", "reason": "Tidy"}),
            "lock_rows": Call("admin", "POST", f"{home}/locks", {"name": "a", "where": {"id": ["0"]}, "reason": "Tax"}),
            "list_locks": Call("viewer", "GET", f"{home}/locks"),
            "unlock_rows": Call("admin", "POST", f"{home}/locks/unlock", {"name": "a", "reason": "Late"}),
            "list_dtps": Call("viewer", "GET", f"{home}/dtps"),
            "create_dtp": Call("editor", "POST", f"{home}/dtps", new("made")),
            "read_dtp": Call("viewer", "GET", dtp),
            "list_activities": Call("viewer", "GET", f"{dtp}/activities"),
            "create_activity": Call("editor", "POST", f"dtps/{spare.pk}/activities", new("made")),
            "read_activity": Call("viewer", "GET", activity),
            "save_activity": Call("editor", "PUT", activity, edit("renamed")),
            "delete_activity": Call("editor", "DELETE", activity),
            "save_dtp": Call("editor", "PUT", f"dtps/{spare.pk}", edit("spare", 4)),
            "delete_dtp": Call("editor", "DELETE", f"dtps/{spare.pk}"),
            "list_templates": Call("viewer", "GET", f"{home}/templates"),
            "create_template": Call("editor", "POST", f"{home}/templates", new("made", sql="select 2")),
            "read_template": Call("viewer", "GET", template),
            "save_template": Call("editor", "PUT", template, edit("shared", sql="select 3")),
            "delete_template": Call("editor", "DELETE", template),
            "plan_run": Call("viewer", "POST", f"dtps/{self.run.dtp_id}/plan"),
            "launch_run": Call("operator", "POST", f"{dtp}/runs"),
            "list_runs": Call("viewer", "GET", f"{home}/runs"),
            "read_run": Call("viewer", "GET", run),
            "list_attempts": Call("viewer", "GET", f"{run}/attempts"),
            "read_attempt": Call("viewer", "GET", attempt),
            "read_log": Call("viewer", "GET", f"{attempt}/log"),
            "read_query_plans": Call("viewer", "GET", f"attempts/{self.checking.pk}/query-plans"),
            "measure_query_plan": Call("viewer", "POST", f"attempts/{self.checking.pk}/query-plans/measure"),
            "try_on_duckdb": Call("editor", "POST", f"attempts/{self.checking.pk}/trials"),
            "read_trial": Call("editor", "GET", f"runs/{self.trial.pk}/trial?baseline={self.baseline.pk}"),
            "list_failed_checks": Call("viewer", "GET", f"{run}/failed-checks"),
            "read_failed_check": Call("viewer", "GET", f"failed-checks/{self.check['id']}"),
            "export_failed_check": Call("viewer", "GET", f"failed-checks/{self.check['id']}/export"),
            "list_run_files": Call("viewer", "GET", f"{run}/files"),
            "download_run_file": Call("viewer", "GET", f"run-files/{self.file['id']}/content"),
            "read_mail_domains": Call("root", "GET", "mail-domains", unseen=()),
            "save_mail_domains": Call("root", "PUT", "mail-domains", {"domains": []}, ()),
            "read_calendar": Call("viewer", "GET", f"{home}/calendar"),
            "save_calendar": Call("admin", "PUT", f"{home}/calendar", {"definition": {"country": "FR"}, "revision": 1}),
            "list_days_off": Call("viewer", "GET", f"{home}/calendar/days-off?year=2026"),
            "read_schedule": Call("viewer", "GET", f"{dtp}/schedule"),
            "pause_schedule": Call("operator", "POST", f"{dtp}/schedule/pause"),
            "resume_schedule": Call("operator", "POST", f"{dtp}/schedule/resume"),
            "run_tests": Call("editor", "POST", f"dtps/{self.draft.pk}/tests/run"),
            "read_test_results": Call("viewer", "GET", f"dtps/{self.draft.pk}/tests/results"),
            "cancel_tests": Call("editor", "POST", f"dtps/{self.draft.pk}/tests/cancel"),
            "draft_test": Call("editor", "GET", f"runs/{self.debug_run.pk}/test-draft"),
            "list_events": Call("viewer", "GET", f"{dtp}/events"),
            "cancel_backlog": Call("operator", "POST", f"{dtp}/backlog/cancel"),
            "cancel_run": Call("operator", "POST", f"{run}/cancel"),
            # An operator may resume, but this run needs permission for its globals.
            "resume_run": Call("root", "POST", f"{run}/resume"),
            "list_backfills": Call("viewer", "GET", f"{dtp}/backfills"),
            "plan_backfill": Call("operator", "POST", f"{dtp}/backfills/plan", days),
            "start_backfill": Call("operator", "POST", f"{dtp}/backfills", days),
            "read_backfill": Call("viewer", "GET", backfill),
            "list_backfill_runs": Call("viewer", "GET", f"{backfill}/runs"),
            "cancel_backfill": Call("operator", "POST", f"{backfill}/cancel"),
            "continue_backfill": Call("root", "POST", f"backfills/{self.stopped_backfill.pk}/resume"),
            "review_release": Call("viewer", "GET", f"dtps/{self.run.dtp_id}/release"),
            "list_versions": Call("viewer", "GET", f"{dtp}/versions"),
            "ask_to_publish": Call("editor", "POST", f"dtps/{self.draft.pk}/publish-requests"),
            "list_publish_requests": Call("viewer", "GET", f"{home}/publish-requests"),
            "decline_publish_request": Call("editor", "POST", f"dtps/{self.draft.pk}/publish-requests/decline"),
            "publish_dtp": Call("admin", "POST", f"{dtp}/publish"),
            "review_going_back": Call("viewer", "GET", f"versions/{self.version.pk}/release"),
            "go_back": Call("admin", "POST", f"versions/{self.version.pk}/go-back"),
            "list_requests": Call("outsider", "GET", "requests", unseen=()),
            "create_requests": Call("editor", "POST", "requests", wanted),
            "read_request": Call("editor", "GET", mine, unseen=strangers),
            "withdraw_request": Call("editor", "POST", f"{mine}/withdraw", unseen=strangers),
            "decide_request": Call("root", "POST", f"{other}/decide", {"approve": False}, strangers),
            "list_grants": Call("outsider", "GET", "grants", unseen=()),
            "give_grant": Call("root", "POST", "grants", {"variable": self.unused, "user": self.viewer.username}),
            "end_grant": Call("root", "DELETE", granted, unseen=tuple(ROLES[:-1])),
            "list_globals": Call("outsider", "GET", f"globals?name={self.rate}", unseen=()),
            "create_global": Call("admin", "POST", "globals", {"definition": {"name": unique("g")}}, unseen=()),
            "read_global": Call("viewer", "GET", f"globals/{find_global(self.rate).pk}"),
            "save_global": Call("root", "PUT", variable, {"definition": {"name": self.unused}, "revision": 1}),
            "delete_global": Call("root", "DELETE", variable),
        }
