"""Making a form's parameters follow as soon as the analyst picks another template or version."""

from contextlib import suppress

from tasks.definition.faults import Fault
from tasks.definition.overrides import follow_templates, pins_of
from tasks.definition.validation import validated
from tasks.models import Activity
from tasks.operations.template import TemplateUse
from tasks.web.workbench.from_sheet import operation_kind, parameter_documents
from tasks.web.workbench.sheet import Sheet
from tasks.web.workbench.study import Study
from tasks.web.workbench.to_sheet import parameter_values
from variables.spec import ParameterSpec
from workspaces.models import User


def update_parameters(user: User, activity: Activity, sheet: Sheet) -> None:
    """The form's hidden field `pins` names the templates that its parameters were last drawn for."""
    drawn = sheet.text("pins").split()
    rows = (row for row in sheet.rows("operations") if operation_kind(row) is TemplateUse and row.text("template"))
    if drawn == [f"{row.text('template')}:{row.text('version')}" for row in rows]:
        return
    study, typed = Study.of(user, activity, sheet), {}
    for name, document in parameter_documents(sheet).items():
        # A row that is not valid yet stays as typed.
        with suppress(Fault):
            typed[name] = validated(ParameterSpec, document)
    old_pins = [pin for pin in drawn if study.names.catalog.templates.exists(pin)]
    followed = follow_templates(study.names, typed, old_pins, study.spec)
    parameters = sheet.part("parameters").values
    for name, entry in typed.items():
        if name not in followed:
            del parameters[name]
        elif followed[name] != entry:
            parameters[name] = parameter_values(followed[name])
    sheet.values["pins"] = " ".join(pins_of(study.spec))
