"""Making a form's parameters follow as soon as the analyst picks another template or version."""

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


def update_parameters(user: User, activity: Activity, sheet: NestedForm) -> None:
    """The form's hidden field `pins` names the templates that its parameters were last drawn for."""
    drawn = sheet.text("pins").split()
    rows = (row for row in sheet.rows("operations") if operation_kind(row) is TemplateUse and row.text("template"))
    if drawn == [f"{row.text('template')}:{row.text('version')}" for row in rows]:
        return
    analysis, typed = DraftAnalysis.of(user, activity, sheet), {}
    for name, document in parameter_documents(sheet).items():
        # A row that is not valid yet stays as typed.
        with suppress(DefinitionError):
            typed[name] = validated(ParameterSpec, document)
    old_pins = [pin for pin in drawn if analysis.names.catalog.templates.exists(pin)]
    followed = follow_templates(analysis.names, typed, old_pins, analysis.spec)
    parameters = sheet.part("parameters").values
    for name, entry in typed.items():
        if name not in followed:
            del parameters[name]
        elif followed[name] != entry:
            parameters[name] = parameter_values(followed[name])
    sheet.values["pins"] = " ".join(pins_of(analysis.spec))
