"""Appending the rows of a query."""

from tasks.operations.base import Operation, RunningActivity


class Insert(Operation[str]):
    key = "insert"
    label = "Insert"
    purpose = "Appends a query's rows to the target."
    fits_in_template = needs_target = appends_query = is_repeatable = runs_on_engine = True

    def run(self, activity: RunningActivity) -> None:
        result = activity.engine.run(activity.fill(self.pieces[0]))
        insert = activity.target.appending(self.place, result.select, result.column_names(), result.large_sources)
        activity.transaction.add(insert)
