"""Update a form's parameters when the user picks another template or version."""

from contextlib import suppress

from tasks.definition.overrides import follow_templates, pins_of
from tasks.documents.errors import DefinitionError
from tasks.documents.nested_form import NestedForm
from tasks.models import Activity
from tasks.operations.template import TemplateUse
from tasks.schema.validation import validated
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.from_form import operation_kind, parameter_documents
from tasks.web.workbench.to_form import parameter_values
from variables.spec import ParameterSpec
from workspaces.models import User


def update_parameters(user: User, activity: Activity, form: NestedForm) -> None:
    """Update the parameters if the templates differ from those last rendered, which the field `pins` lists."""
    drawn = form.text("pins").split()
    rows = (row for row in form.rows("operations") if operation_kind(row) is TemplateUse and row.text("template"))
    if drawn == [f"{row.text('template')}:{row.text('version')}" for row in rows]:
        return
    analysis, typed = DraftAnalysis.of(user, activity, form), {}
    for name, document in parameter_documents(form).items():
        # A row that is not valid yet stays as typed.
        with suppress(DefinitionError):
            typed[name] = validated(ParameterSpec, document)
    old_pins = [pin for pin in drawn if analysis.names.catalog.templates.exists(pin)]
    followed = follow_templates(analysis.names, typed, old_pins, analysis.spec)
    parameters = form.part("parameters").values
    for name, entry in typed.items():
        if name not in followed:
            del parameters[name]
        elif followed[name] != entry:
            parameters[name] = parameter_values(followed[name])
    form.values["pins"] = " ".join(pins_of(analysis.spec))
