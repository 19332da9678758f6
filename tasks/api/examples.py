"""The example of each request in the OpenAPI document. A test sends them all, and expects success."""

from typing import Any

REQUIRED_PARAMETERS = {
    "year": 2026,
    "workspace": "shop",
    "id": 1,
    "baseline": 1,
    "connection": "accounting",
    "schema_name": "ledger",
    "dataset": "orders",
    "name": "corrections",
    "version": 1,
    "key": ["north"],
}

_ROWS = "region,amount\nnorth,20.50\n"
_COLUMNS = {"region": "text", "amount": "numeric"}
_QUERY = {"sql": "select region, sum(amount) from orders group by 1"}
_EDIT = {
    "rows": [{"after": {"region": "west", "amount": "20.50"}}, {"before": {"region": "east", "amount": "7"}}],
    "comment": "West replaces east",
}
_SUM = {
    "code": "sum",
    "target": "totals",
    "empty": True,
    "operations": [{"insert": "select region, sum(amount) as amount from orders where amount > ${floor} group by 1"}],
}
_CHECK = {
    "code": "check",
    "level": 2,
    "operations": [{"check": {"query": "select * from totals where amount < 0", "message": "A total is negative."}}],
}
_DTP = {"parameters": {"floor": {"default": "0"}}, "activities": [_SUM]}
_TEMPLATE = {"insert": "select * from orders where amount > ${floor}", "parameters": {"floor": {"value": "100"}}}
_RUN = {"date": "2026-03-01", "parameters": {"floor": "10"}}
_CONNECTION = {"host": "db.example.com", "database": "erp", "user": "reader", "password": "…", "sslmode": "verify-full"}
_BACKFILL = {"first_day": "2026-03-01", "last_day": "2026-03-03", "every": "day"}

BODIES: dict[str, object] = {
    "import_workspace": "tierflow: 1\nworkspace: shop\ndatasets:\n  - {code: regions, columns: {region: text}}\n",
    "save_calendar": {"definition": {"country": "DE", "subdivision": "BY", "closed": ["2026-12-24"]}, "revision": 1},
    "create_dataset": {"definition": {"code": "targets", "columns": _COLUMNS, "key": ["region"]}},
    "save_dataset": {"definition": {"code": "returns", "columns": _COLUMNS | {"reason": "text"}}, "revision": 1},
    "forget_files": {"paths": []},
    "review_dataset": {"definition": {"code": "returns", "columns": {"reason": "text"}}, "revision": 1},
    "review_connection_rename": {"new": "sales_system"},
    "review_rename": {"kind": "column", "old": "orders.amount", "new": "net"},
    "rename": {"kind": "dataset", "old": "clients", "new": "buyers"},
    "save_stewards": {"stewards": ["ana"]},
    "edit_rows": _EDIT,
    "review_edit": _EDIT,
    "withdraw_rows": {"column": "region", "test": "is", "value": "north", "comment": "Not final"},
    "undo_changes": {"dataset": "rates", "comment": "Wrong file"},
    "purge_history": {"dataset": "customers", "reason": "Personal data was loaded by mistake"},
    "lock_rows": {"name": "south", "where": {"region": ["south"]}, "datasets": ["totals"], "reason": "Audited"},
    "unlock_rows": {"name": "central", "reason": "A late invoice"},
    "run_query": _QUERY | {"limit": 100},
    "export_query": _QUERY,
    "load_file": _ROWS,
    "upload_file": _ROWS,
    "create_dtp": {"definition": {"code": "monthly", **_DTP}},
    "save_dtp": {"definition": {"code": "weekly", **_DTP}, "revision": 1},
    "create_activity": {"definition": _CHECK},
    "save_activity": {"definition": _SUM | {"retries": 2}, "revision": 1},
    "create_template": {"definition": {"code": "large_orders", **_TEMPLATE}},
    "save_template": {"definition": {"code": "some_orders", **_TEMPLATE}, "revision": 1},
    "plan_run": _RUN,
    "launch_run": _RUN,
    "run_tests": {"only": ["north_only"]},
    "cancel_backlog": {"keep_latest": True},
    "resume_run": {"current": True},
    "continue_backfill": {"current": True},
    "plan_backfill": _BACKFILL,
    "start_backfill": _BACKFILL,
    "publish_dtp": {"note": "Leave out small orders"},
    "ask_to_publish": {"note": "Leave out small orders"},
    "decline_publish_request": {"comment": "Keep the small orders"},
    "go_back": {"allow_data_loss": False},
    "create_connection": {"definition": {"name": "erp", **_CONNECTION, "workspaces": ["shop"]}},
    "save_connection": {"definition": {"name": "crm", **_CONNECTION}, "revision": 1},
    "save_mail_domains": {"domains": ["example.com"]},
    "create_global": {"definition": {"name": "shipping_fee", "value": "4.90", "controlled": True}},
    "save_global": {"definition": {"name": "staff_discount", "value": "0.15"}, "revision": 1},
    "create_requests": {"variables": ["trade_margin"], "workspace": "shop", "reason": "For the monthly close"},
    "decide_request": {"approve": True, "comment": "As agreed"},
    "give_grant": {"variable": "staff_discount", "workspace": "shop"},
}


def add_examples(operation: dict[str, Any]) -> None:
    for parameter in operation["parameters"]:
        if parameter["required"]:
            parameter["example"] = REQUIRED_PARAMETERS[parameter["name"]]
        elif parameter["name"] == "limit":
            parameter["example"] = parameter["schema"]["default"]
    if body := operation.get("requestBody"):
        # Operations that take a file share one description of their body.
        example = {"example": BODIES[operation["operationId"]]}
        operation["requestBody"] = body | {"content": {kind: each | example for kind, each in body["content"].items()}}
