"""Running a Python script."""

from tasks.operations.base import Operation, RunningActivity


class PythonScript(Operation[str]):
    key = "python"
    label = "Python"
    purpose = "A script with query(sql), write(rows) and setv(name, value)."
    code_form = "python"
    fits_in_template = may_create_tables = True

    def run(self, activity: RunningActivity) -> None:
        activity.run_script(self.pieces[0])
