"""Turning one row into variables."""

from collections.abc import Sequence
from typing import Any

from tasks.documents.errors import Path
from tasks.documents.nested_form import NestedForm, Tree, keyed, optional
from tasks.documents.pieces import Piece
from tasks.operations.base import Operation, RunningActivity
from tasks.transaction.record import SetVariable
from tasks.transaction.statements import Statement, enclosed
from variables.dtp_parameters import check_storable
from variables.spec import FieldSpec, SetVariablesSpec
from workspaces.errors import Refusal, suggestion


class SetVariables(Operation[SetVariablesSpec]):
    """Set variables from one row.

    The values go into the attempt's record, and reach their scopes after the activity has committed.
    """

    key = "set_variables"
    label = "Set Variables"
    purpose = "Turns one row into variables for later activities."
    body_type = SetVariablesSpec
    is_repeatable = True

    def list_pieces(self) -> list[Piece]:
        return [Piece(self.place, self.body.query, self.code_form, (*self.path, "query"))]

    @property
    def variables_set(self) -> Sequence[FieldSpec]:
        return self.body.fields

    def run(self, activity: RunningActivity) -> None:
        # Babel is slow to import, and only a worker needs it.
        from variables.formats import apply_format

        query = activity.fill(self.pieces[0])
        rows = activity.transaction.open(Statement(self.place, ["select * from ", *enclosed(query), " as q limit 2"]))
        found = rows.fetch(2)
        rows.close()
        if len(found) > 1:
            raise Refusal(f"Set Variables takes one row, and the query of {self.place} returns more. Nothing was set.")
        columns = [name for name, _ in rows.columns]
        for field in self.body.fields:
            index = self.position_of(field, columns)
            value = found[0][index] if found else None
            if value is None:
                if not found and field.default is None:
                    raise Refusal(f"The query of {self.place} returns no row, and {field.variable} has no default.")
                value = field.default or ""
            elif self.body.apply_formatting and field.format:
                value = apply_format(value, rows.columns[index][1], field.format, activity.timezone)
            record_variable(activity, field, value)

    def position_of(self, field: FieldSpec, columns: Sequence[str]) -> int:
        for name in (field.field, field.field.lower()):
            if columns.count(name) > 1:
                problem = f"The query of {self.place} has several columns named {name}."
                raise Refusal(f"{problem} Give each its own name with AS.")
            if name in columns:
                return columns.index(name)
        raise Refusal(f"The query of {self.place} has no column {field.field}.{suggestion(field.field, columns)}")

    def form_values(self) -> Any:
        fields = (field.model_dump() | optional("default", field.default) for field in self.body.fields)
        return self.body.model_dump(exclude_none=True) | {"fields": keyed(fields)}

    @classmethod
    def blank_form(cls) -> Tree:
        return {cls.key: {"apply_formatting": True}}

    @classmethod
    def from_form(cls, row: NestedForm) -> Tree:
        body, texts = row.part(cls.key), ("field", "variable", "scope", "format")
        fields = [
            {key: line.text(key) for key in texts} | {"default": line.optional("default")}
            for line in body.rows("fields")
        ]
        document: Tree = {key: body.text(key) for key in ("name", "query")}
        return {cls.key: document | {"apply_formatting": body.flag("apply_formatting"), "fields": fields}}

    @classmethod
    def check_form(cls, row: NestedForm, path: Path) -> None:
        row.part(cls.key).drop_blank("fields", "field", "variable", "default", "format")


def record_variable(activity: RunningActivity, field: FieldSpec, value: str) -> None:
    check_storable(field.variable, value)
    if field.scope == "grandparent" and not activity.is_called:
        activity.warn(f"{field.variable} has the scope grandparent, but no DTP called this one. It counts as parent.")
    earlier = activity.record.get("variables", [])
    others = [each for each in earlier if (each["name"], each["scope"]) != (field.variable, field.scope)]
    activity.record["variables"] = [*others, SetVariable(name=field.variable, value=value, scope=field.scope)]
