"""Inserting the rows of a query, and updating those whose key exists."""

from collections.abc import Collection

from tasks.operations.base import Operation, RunningActivity
from tasks.transaction.target import Target
from workspaces.errors import Refusal
from workspaces.warehouse.names import quoted


class Merge(Operation[str]):
    key = "merge"
    label = "Merge"
    purpose = "Inserts a query's rows, and updates those whose key exists."
    needs_target = needs_key = appends_query = builds_on_rows = is_repeatable = runs_on_engine = True

    def run(self, activity: RunningActivity) -> None:
        target, result = activity.target, activity.engine.run(activity.fill(self.pieces[0]))
        names = result.column_names()
        on_conflict = self.on_conflict(target, target.match(self.place, names))
        activity.transaction.add(target.appending(self.place, result.select, names, result.large_sources, on_conflict))

    def on_conflict(self, target: Target, columns: Collection[str]) -> str:
        if not target.key:
            raise Refusal(f"A merge needs a key, and {target.dataset} has none ({self.place}).")
        if missing := ", ".join(column for column in target.key if column not in columns):
            raise Refusal(f"The query of {self.place} lacks {missing}, which the key of {target.dataset} needs.")
        # If the query has only key columns, set one anyway, so that PostgreSQL still reports a duplicate key.
        changed = [column for column in columns if column not in target.key] or target.key[:1]
        assignments = ", ".join(f"{quoted(column)} = excluded.{quoted(column)}" for column in changed)
        return f" on conflict ({', '.join(map(quoted, [*target.key, *target.key_suffix]))}) do update set {assignments}"
