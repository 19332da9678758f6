"""Changing the target's rows that match a condition."""

from typing import Any

from pydantic import Field

from tasks.documents.errors import Path
from tasks.documents.nested_form import NestedForm, Tree, column_values, expressions, keyed, require_choice
from tasks.documents.pieces import Piece
from tasks.operations.base import Operation, RunningActivity
from tasks.transaction.statements import Fragment, Statement, enclosed
from workspaces.spec import Exact, Spec, Text
from workspaces.warehouse.conversions import conversion
from workspaces.warehouse.names import quoted


class UpdateSpec(Spec):
    set: dict[Exact, Text] = Field(min_length=1)
    where: Text = ""


class Update(Operation[UpdateSpec]):
    key = "update"
    label = "Update"
    purpose = "Changes the target's rows that match a condition."
    body_type = UpdateSpec
    code_form = "expression"
    needs_target = builds_on_rows = is_repeatable = True

    def list_pieces(self) -> list[Piece]:
        pieces = [
            Piece(f"{self.place}, column {column}", expression, self.code_form, (*self.path, "set", column))
            for column, expression in self.body.set.items()
        ]
        if self.body.where.strip():
            pieces.append(Piece(f"{self.place}, condition", self.body.where, self.code_form, (*self.path, "where")))
        return pieces

    def run(self, activity: RunningActivity) -> None:
        target, filled = activity.target, [activity.fill(piece) for piece in self.pieces]
        columns = target.match(self.place, list(self.body.set))
        parts: list[Fragment] = [f"update {target.table} as {target.alias}"]
        for column, new_value in zip(columns, filled, strict=False):
            before, after = conversion(column, target.columns[column], column in target.key)
            parts += [", " if len(parts) > 1 else " set ", f"{quoted(column)} = {before}", *enclosed(new_value), after]
        activity.transaction.add(
            Statement(self.place, [*parts, *target.selecting(*filled[len(columns) :], target.slice)], tally=True)
        )

    def form_values(self) -> Any:
        return {"set": column_values(self.body.set), "where": self.body.where}

    @classmethod
    def blank_form(cls) -> Tree:
        return {cls.key: {"set": keyed([{}])}}

    @classmethod
    def from_form(cls, row: NestedForm) -> Tree:
        body = row.part(cls.key)
        return {cls.key: {"set": expressions(body, "set"), "where": body.text("where")}}

    @classmethod
    def check_form(cls, row: NestedForm, path: Path) -> None:
        body = row.part(cls.key)
        require_choice(expressions(body, "set"), "Give a column its new value.", *path, "set")
        body.drop_blank("set", "expression")
        for number, line in enumerate(body.rows("set")):
            require_choice(line.text("name"), "Choose the column.", *path, "set", number, "name")
        body.require_distinct("set", "column", (*path, "set"))
