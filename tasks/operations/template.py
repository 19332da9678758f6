"""Using code that the workspace shares."""

from tasks.documents.codes import Code
from tasks.documents.errors import Path
from tasks.documents.nested_form import NestedForm, Tree, require_choice
from tasks.operations.base import Operation, RunningActivity


class TemplateUse(Operation[str]):
    """A reference to a template. The template's operation replaces it before planning or running."""

    key = "template"
    label = "Template"
    purpose = "Code that the workspace shares, pinned at a version."
    body_type = Code

    def run(self, activity: RunningActivity) -> None:
        raise TypeError("A template must be replaced by its operation first.")

    @classmethod
    def from_form(cls, row: NestedForm) -> Tree:
        given = {each.path[-1]: each.optional("value") for each in row.rows("arguments")}
        arguments = {name: text for name, text in given.items() if text is not None}
        return super().from_form(row) | {"version": row.text("version") or None, "arguments": arguments}

    @classmethod
    def check_form(cls, row: NestedForm, path: Path) -> None:
        require_choice(row.text(cls.key), "Choose a template.", *path)
