"""A ledger with a key, a year of postings, a long history and closed periods, and the pages that read it."""

import json
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from benchmarks.bench import Bench, expect
from benchmarks.shapes import refilling
from tasks.models import FailedCheck
from workspaces.datasets.history.log import list_changes
from workspaces.datasets.row_locks import lock_rows
from workspaces.edits.saving import save_edit
from workspaces.edits.spec import RowEdit, RowsEdit
from workspaces.models import User, Workspace

ROWS_PER_EDIT = 5000
CLOSED_MONTHS = 10
TESTS = 20
COLUMNS = {
    "id": "integer",
    "period": "date",
    "account": "integer",
    "entity": "text",
    "note": "text",
    "amount": "numeric",
}
POSTINGS = """
select n as id, make_date(2026, (n - 1) * 12 / {rows} + 1, 1) as period, 4000 + n % 400 as account,
    'E' || n % 30 as entity, 'Invoice ' || left(md5(n::text), 12) as note,
    round((hashint4(n) % 1000000 + (n % 100 = 0)::integer * ${{correction}}) / 100.0, 2) as amount
from generate_series(1, {rows}) as n
"""
BALANCES = "select period, account, sum(amount) as amount from postings group by 1, 2"


def workspace(rows: int) -> dict[str, Any]:
    """Return a workspace file's content. `post` rebuilds the postings, and `revalue` changes a fifth of them."""
    revalue = [
        {
            "code": "raise",
            "target": "postings",
            "operations": [{"sql": "update postings set amount = amount + 1 where id % 5 = 0"}],
        },
        {
            "code": "large",
            "operations": [{"check": {"query": "select * from postings where amount > 5000", "severity": "warn"}}],
        },
        refilling("balances", BALANCES, update_reporting=True),
    ]
    return {
        "datasets": [
            {"code": "postings", "columns": COLUMNS, "key": ["id"], "history": "forever"},
            {"code": "balances", "columns": {name: COLUMNS[name] for name in ("period", "account", "amount")}},
        ],
        "dtps": [
            {
                "code": "post",
                "parameters": {"correction": {"default": "0"}},
                "activities": [refilling("postings", POSTINGS.format(rows=rows))],
            },
            {
                "code": "revalue",
                "activities": [each | {"level": level} for level, each in enumerate(revalue)],
                "tests": list(map(_test, range(TESTS))),
            },
        ],
    }


def _test(number: int) -> dict[str, Any]:
    same = {"period": "2026-11-01", "account": 4000 + number}
    return {
        "code": f"sum_{number}",
        "only": ["balances"],
        "given": {"postings": [same | {"id": each, "amount": 2} for each in range(100)]},
        "expect": {"balances": [same | {"amount": 200}]},
    }


class Books:
    """The postings are filled, rebuilt with 1% of other values, revalued, and then edited row by row."""

    def __init__(self, bench: Bench, home: Workspace, rows: int) -> None:
        self.rows = rows
        bench.define(home.code, **workspace(rows))
        bench.cli("run", home, "post")
        bench.cli("run", home, "post", "--param", "correction=1")
        self.check = FailedCheck.objects.get(run=json.loads(bench.cli("run", home, "revalue", "--json"))["id"])
        self.dataset = home.datasets.get(code="postings", environment="dev")
        for number in range(rows // ROWS_PER_EDIT):
            change = RowEdit(before={"id": str(rows - number % 20)}, after={"note": f"Corrected {number}"})
            save_edit(User.system(), self.dataset, RowsEdit(rows=(change,), comment="Agreed with the auditor"))
        for month in range(1, CLOSED_MONTHS + 1):
            lock_rows(User.system(), home, "dev", f"month_{month}", {"period": [f"2026-{month:02}"]}, "Reported")
        self.last_edit, *_, self.first_edit, self.revaluation, self.rebuild, _, _ = list_changes(self.dataset, 1000)
        expect("revalued rows", self.revaluation.changed, rows // 5)

    def selections(self) -> dict[str, dict[str, object]]:
        """Return the grid's query strings that can make it read every row."""
        return {
            "sorted by amount": {"sort": "amount", "order": "desc"},
            "filtered by a text in any column": {"q": "corrected"},
            "filtered by account": {"column": "account", "test": "is", "q": 4007},
            "with totals": {"totals": 1},
            "before the last edit": {"as_of": self.last_edit.just_before.isoformat()},
            "before all edits": {"as_of": self.first_edit.just_before.isoformat()},
            "before the revaluation": {"as_of": self.revaluation.just_before.isoformat()},
            "before the rebuild": {"as_of": self.rebuild.just_before.isoformat()},
        }

    def pages(self) -> dict[str, str]:
        rows, history = (reverse(name, args=[self.dataset.pk]) for name in ("dataset_detail", "dataset_history"))
        changes = {"an edit": self.last_edit, "the revaluation": self.revaluation, "the rebuild": self.rebuild}
        lineage = reverse("dataset_lineage", args=[self.dataset.workspace.code])
        return (
            {name: f"{rows}?{urlencode(query)}" for name, query in self.selections().items()}
            | {name: f"{history}?change={change.id}" for name, change in changes.items()}
            | {
                "the last page": f"{rows}?page=2000",
                "an edited row": f"{history}row/?key={self.rows}",
                "a row that no edit touched": f"{history}row/?key=100",
                "filtered": f"{reverse('run_check', args=[self.check.pk])}?q=E7",
                f"{TESTS} tests": reverse("dtp_tests", args=[self.check.run.dtp_id]),
                "one of them": f"{reverse('dtp_tests', args=[self.check.run.dtp_id])}?test=sum_0",
                "a dataset": f"{lineage}?focus=result_0",
                "a column": f"{lineage}?focus=result_0.amount",
            }
        )
