"""Failing the activity if a query returns rows."""

from typing import Any

from tasks.documents.nested_form import NestedForm, Tree
from tasks.documents.pieces import Piece
from tasks.operations.base import Operation, RunningActivity
from tasks.transaction.statements import Statement
from variables.placeholders import may_contain_placeholder
from workspaces.errors import Refusal
from workspaces.spec import Spec, Text

SAMPLE_ROWS = 5


class CheckSpec(Spec):
    query: Text
    message: Text = ""


class Check(Operation[CheckSpec]):
    key = "check"
    label = "Check"
    purpose = "Fails the activity if its query returns a row."
    body_type = CheckSpec
    is_repeatable = runs_on_engine = True

    def list_pieces(self) -> list[Piece]:
        found = [Piece(self.place, self.body.query, self.code_form, (*self.path, "query"))]
        if may_contain_placeholder(self.body.message):
            found.append(Piece(f"{self.place}, message", self.body.message, "message", (*self.path, "message")))
        return found

    def run(self, activity: RunningActivity) -> None:
        query = activity.fill(self.pieces[0])
        head = "select string_agg(left(to_json(sample.*)::text, 500), E'\\n') from (select * from ("
        tail = f"\n) as q limit {SAMPLE_ROWS}) as sample"
        found = activity.engine.run(query, SAMPLE_ROWS)
        sample = activity.transaction.value(Statement(self.place, [head, *found.select, tail]))
        if sample is not None:
            message = activity.fill(self.pieces[1]).text if self.pieces[1:] else self.body.message
            message = message or "The check found rows"
            raise Refusal(f"{message} ({self.place}{query.pass_suffix}). Among the rows:\n{sample}")

    def form_values(self) -> Any:
        return self.body.model_dump()

    @classmethod
    def from_form(cls, row: NestedForm) -> Tree:
        return {cls.key: {name: row.part(cls.key).text(name) for name in CheckSpec.model_fields}}
