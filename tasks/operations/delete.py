"""Removing the target's rows that match a condition."""

from tasks.operations.base import Operation, RunningActivity


class Delete(Operation[str]):
    key = "delete"
    label = "Delete"
    purpose = "Removes the target's rows that match a condition."
    code_form = "expression"
    needs_target = builds_on_rows = is_repeatable = True

    def run(self, activity: RunningActivity) -> None:
        activity.transaction.add(activity.target.deleting(self.place, activity.fill(self.pieces[0])))
