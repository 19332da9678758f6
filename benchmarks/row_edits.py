"""The requests that change the rows of the large ledger, close them, or review a rename."""

import json
from dataclasses import dataclass

from django.urls import reverse

from benchmarks.bench import expect
from benchmarks.books import Books
from benchmarks.edits import Sender
from workspaces.datasets.history.log import list_changes

EDITED_ROWS = 100


@dataclass
class Accountant(Sender):
    books: Books
    edits: int = 0

    def new_edit(self) -> dict[str, object]:
        """Return new amounts for the last rows, whose period is open."""
        self.edits += 1
        ids = range(self.books.rows, self.books.rows - EDITED_ROWS, -1)
        return {"rows": [{"before": {"id": str(each)}, "after": {"amount": f"{self.edits}.25"}} for each in ids]}

    def in_pages(self) -> None:
        dataset, draft = self.books.dataset, {"edit": json.dumps(self.new_edit())}
        workspace, url = dataset.workspace, reverse("dataset_sheet_review", args=[dataset.pk])
        self.post(f"Checking {EDITED_ROWS} edited rows", reverse("dataset_sheet_check", args=[dataset.pk]), draft)
        self.post("Reviewing them", url, draft)
        self.post("Saving them", url, draft | {"save": 1, "comment": "Agreed"})
        self.expect_change("edit")
        self.post("Undoing that", reverse("dataset_undo", args=[dataset.pk]), {})
        self.expect_change("undo")

        lock = {"name": "november", "where": "period=2026-11", "reason": "Reported"}
        self.post("Closing a period", reverse("dataset_lock_create", args=[workspace.code]), lock)
        url = reverse("dataset_lock_reopen", args=[workspace.row_locks.get(name="november", reopened_at=None).pk])
        self.post("Reopening it", url, {"reason": "A late invoice"})

        sql = {"sql": f"select * from postings where id > {self.books.rows // 2} order by id"}
        shown = self.post("A query in the console", reverse("dataset_console", args=[workspace.code]), sql).text
        expect("the query has rows", "Invoice" in shown, True)

        url, common = (
            reverse("dataset_rename", args=[workspace.datasets.get(code=code, environment="dev").pk])
            for code in ("result_0", "entries")
        )
        column = {"column": "amount", "new": "renamed"}
        for name, address, fields in (
            ("Reviewing a dataset's rename", url, {"new": "renamed"}),
            ("Reviewing a column's rename", f"{url}?column", column),
            ("Reviewing the rename of a column that every query reads", f"{common}?column", column),
        ):
            expect("the review lists an activity", "step_" in self.post(name, address, fields).text, True)

    def in_the_api(self) -> None:
        dataset, edit = self.books.dataset, self.new_edit() | {"comment": "Agreed"}
        home = f"workspaces/{dataset.workspace.code}"
        self.call(f"Saving {EDITED_ROWS} edited rows", "POST", f"datasets/{dataset.pk}/edits", edit)
        self.expect_change("edit")
        self.call("Undoing that", "POST", f"{home}/undo", {"dataset": dataset.code})
        self.expect_change("undo")
        lock = {"name": "november", "reason": "Reported"}
        self.call("Closing a period", "POST", f"{home}/locks", lock | {"where": {"period": ["2026-11"]}})
        self.call("Reopening it", "POST", f"{home}/locks/unlock", lock)

    def expect_change(self, kind: str) -> None:
        [latest] = list_changes(self.books.dataset, 1)
        expect("the latest change", (latest.kind, latest.changed or latest.added), (kind, EDITED_ROWS))
