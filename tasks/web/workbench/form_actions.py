"""Buttons that change a form's unsaved values. A button's value is a verb, a field name and an argument."""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count

from tasks.definition.catalog import Catalog
from tasks.definition.uses import output_uses
from tasks.documents.nested_form import MAX_DEPTH, NestedForm, column_values
from tasks.models import Activity
from tasks.operations.export import ONLY_SHEET
from tasks.operations.registry import KINDS
from tasks.operations.set_variables import SetVariables
from tasks.operations.sql import SqlScript
from tasks.web.workbench import previews
from tasks.web.workbench.cards import matched_by_name, source_columns, target_columns
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.from_form import loading_kind, operation_kind
from workspaces.errors import Refusal
from workspaces.models import User

MAX_VARIABLE_LENGTH = 32


def unused_variable(field: str, taken: Container[str]) -> str:
    """Return the field's name in upper case, with a number appended if that variable name is taken."""
    name = re.sub(r"[^A-Z0-9]", "_", field.upper())
    endings = chain([""], (f"_{number}" for number in count(2)))
    candidates = (name[: MAX_VARIABLE_LENGTH - len(ending)] + ending for ending in endings)
    return next(candidate for candidate in candidates if candidate not in taken)


@dataclass
class FormAction:
    """Performs the action of the pressed button. `focus` names the field or group that gets the focus next."""

    form: NestedForm
    focus: str = ""

    def perform(self) -> None:
        verb, name, argument, *_ = *self.form.text("do").split(), "", "", ""
        if action := getattr(self, f"do_{verb}", None):
            try:
                action(name.split(".", MAX_DEPTH), argument)
            except Refusal as refusal:
                self.form.errors[name].append(str(refusal))

    def do_add(self, path: list[str], _: str) -> None:
        self.focus = self.form.part(*path).add({}).name

    def do_remove(self, path: list[str], _: str) -> None:
        self.form.part(*path[:-1]).values.pop(path[-1], None)
        self.focus = f"add {'.'.join(path[:-1])}"

    def do_up(self, path: list[str], _: str) -> None:
        self.form.part(*path[:-1]).move(path[-1], -1)

    def do_down(self, path: list[str], _: str) -> None:
        self.form.part(*path[:-1]).move(path[-1], 1)

    def do_retype(self, path: list[str], new_type: str) -> None:
        for row in self.selected("parameters"):
            row.values.update(type=new_type, selected=False)

    def selected(self, key: str) -> list[NestedForm]:
        if rows := [row for row in self.form.rows(key) if row.flag("selected")]:
            return rows
        raise Refusal("Tick the parameters first.")


@dataclass(kw_only=True)
class ActivityFormAction(FormAction):
    user: User
    activity: Activity

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.activity.dtp.workspace)

    def do_operation(self, path: list[str], kind: str) -> None:
        self.focus = self.form.part("operations").add({"kind": kind} | KINDS.get(kind, SqlScript).blank_form()).name

    def do_loading(self, path: list[str], kind: str) -> None:
        self.focus = self.form.part("loadings").add({"kind": kind, "by_name": True}).name

    def do_call(self, path: list[str], _: str) -> None:
        self.form.values["call"], self.focus = {"dtp": ""}, "call"

    def do_version(self, path: list[str], number: str) -> None:
        self.form.part(*path).values["version"], self.focus = number, ".".join([*path, "version"])

    def do_changed(self, path: list[str], _: str) -> None:
        """Clear the typology when the target changes, and the version when the template changes."""
        values = self.form.part(*path[:-1]).values
        if dependant := {"target": "typology", "template": "version"}.get(path[-1]):
            values.pop(dependant, None)

    def do_list(self, path: list[str], _: str) -> None:
        """Keep the focus in a list's input. Rendering the form adds the typed name to the list."""
        self.focus = f"{path[0]}.new"

    def do_field(self, path: list[str], _: str) -> None:
        self.focus = self.form.part(*path).add({"scope": "root"}).name

    def do_sheet(self, path: list[str], _: str) -> None:
        """Add a sheet to an export. Its single query becomes the first one."""
        export, sheets = self.form.part(*path[:-1]), self.form.part(*path)
        if (query := export.text("query")).strip():
            sheets.add({"name": ONLY_SHEET, "expression": query})
            export.values["query"] = ""
        self.focus = sheets.add({}).name

    def do_delete_outputs(self, path: list[str], _: str) -> None:
        rows = self.selected("outputs")
        uses = output_uses(self.activity, [row.text("was") for row in rows])
        for row in rows:
            if users := [f"{use.dtp}/{use.activity}" for use in uses if use.output == row.text("was")]:
                problem = f"{row.text('was')} is still used by {', '.join(dict.fromkeys(users))}. Change that first."
                self.form.errors[row.name].append(problem)
            else:
                self.do_remove(list(row.path), "")

    def do_get_fields(self, path: list[str], _: str) -> None:
        """Add a field for each new column of the query. Existing fields are unchanged."""
        setter = self.form.part(*path[:-1])
        setter.drop_blank("fields", "field", "variable")
        columns, known = self.columns_at(path), {row.text("field") for row in setter.rows("fields")}
        if repeated := [name for name, times in Counter(columns).items() if times > 1]:
            raise Refusal(f"The query has several columns named {repeated[0]}. Give each its own name with AS.")
        setters = (row for row in self.form.rows("operations") if operation_kind(row) is SetVariables)
        taken = {row.text("variable") for each in setters for row in each.part(SetVariables.key).rows("fields")}
        for name in columns:
            if name not in known:
                taken.add(variable := unused_variable(name, taken))
                setter.part("fields").add({"field": name, "variable": variable, "scope": "root"})

    def do_propose(self, path: list[str], _: str) -> None:
        row, targets = self.form.part(*path[:-1]), target_columns(self.catalog, self.form)
        is_outside = "connection" in loading_kind(row).fields
        sources = self.columns_at(path) if is_outside else source_columns(self.catalog, row, targets)
        row.values["columns"] = column_values(matched_by_name(targets, sources))

    def columns_at(self, path: list[str]) -> list[str]:
        analysis = DraftAnalysis.of(self.user, self.activity, self.form)
        return previews.query_columns(analysis, previews.place_of(self.form, ".".join(path)))
