"""Running a bash script."""

from tasks.operations.base import Operation, RunningActivity


class ShellScript(Operation[str]):
    key = "shell"
    label = "Shell"
    purpose = "A bash script with query, write and setv."
    code_form = "shell"
    fits_in_template = may_create_tables = True

    def run(self, activity: RunningActivity) -> None:
        activity.run_script(self.pieces[0])
