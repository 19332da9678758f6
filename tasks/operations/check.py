"""Failing the activity, or warning, if a query returns rows."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from pydantic import ConfigDict, Field

from tasks.documents.nested_form import NestedForm, Tree
from tasks.documents.pieces import Piece
from tasks.operations.base import OffendingRows, Operation, RunningActivity
from tasks.transaction.statements import FilledCode, Statement
from variables.placeholders import may_contain_placeholder
from workspaces.errors import Refusal
from workspaces.spec import Spec, Text
from workspaces.utilities.phrases import counted

SAMPLE_ROWS = 5
MAX_COUNTED_ROWS = 10_000_000
MAX_KEPT_ROWS = 10_000
MAX_KEPT_BYTES = 10_000_000
"""For the warnings of one attempt together, and once more for the check that fails it."""
SUMMARY = f"""
    select json_build_object(
        'found', count(*), 'sample', string_agg(sample, E'\\n' order by number),
        'rows', json_agg(content order by number) filter (where number <= {MAX_KEPT_ROWS} and size <= {{room}})
    )::text from (
        select *, sum(octet_length(content)) over (rows unbounded preceding) as size from (
            select row_number() over () as number, row(q.*)::text as content,
                case when row_number() over () <= {SAMPLE_ROWS} then left(to_json(q.*)::text, 500) end as sample
            from (select * from ("""
SUMMARY_END = f"\n) as q limit {MAX_KEPT_ROWS + 1}) as q) as numbered) as measured having count(*) > 0"
FIELD = re.compile(r'(?:"((?:[^"]|"")*+)"|([^",)]++))?[,)]')


class CheckSpec(Spec):
    model_config = ConfigDict(revalidate_instances="always")

    query: Text
    message: Text = ""
    severity: Literal["error", "warn"] = Field(default="error", description="With warn, the activity continues.")


class Check(Operation[CheckSpec]):
    key = "check"
    label = "Check"
    purpose = "Fails the activity, or warns, if its query returns a row."
    body_type = CheckSpec
    fits_in_template = is_repeatable = runs_on_engine = True

    def list_pieces(self) -> list[Piece]:
        found = [Piece(self.place, self.body.query, self.code_form, (*self.path, "query"))]
        if may_contain_placeholder(self.body.message):
            found.append(Piece(f"{self.place}, message", self.body.message, "message", (*self.path, "message")))
        return found

    def run(self, activity: RunningActivity) -> None:
        query, is_warning = activity.fill(self.pieces[0]), self.body.severity == "warn"
        used = sum(each["size"] for each in activity.record.get("failed_checks", ())) if is_warning else 0
        select = activity.engine.run(query, MAX_KEPT_ROWS + 1).select
        head = SUMMARY.format(room=MAX_KEPT_BYTES - used)
        if (answer := activity.transaction.value(Statement(self.place, [head, *select, SUMMARY_END]))) is None:
            return
        summary = json.loads(answer)
        described = activity.transaction.open(Statement(self.place, ["select * from (", *select, "\n) as q limit 0"]))
        described.close()
        total, texts = summary["found"], summary["rows"] or []
        if total > MAX_KEPT_ROWS:
            total = max(total, self.count(activity, query))
        message = (activity.fill(self.pieces[1]).text if self.pieces[1:] else self.body.message) or "The check failed"
        rows = [values_of(text)[: len(described.columns)] for text in texts]
        place, size = self.place + query.pass_suffix, sum(len(text.encode()) for text in texts)
        activity.keep_check(OffendingRows(place, message, self.body.severity, total, described.columns, rows, size))
        if not is_warning:
            among = " Among them:" * (total > SAMPLE_ROWS)
            raise Refusal(f"{message} ({place}): {rows_found(total)}.{among}\n{summary['sample']}")

    def count(self, activity: RunningActivity, query: FilledCode) -> int:
        """Let the engine count, so that it need not send rows which are not kept."""
        rows = f"select 1 as one from ({query.text}\n) as q limit {MAX_COUNTED_ROWS}"
        counting = activity.engine.run(replace(query, text=f"select count(*) as found from ({rows}) as q"))
        return int(activity.transaction.value(Statement(self.place, list(counting.select))) or 0)

    def rewritten(self, rewrite: Callable[[str], str]) -> CheckSpec:
        return self.body.model_copy(update={"query": rewrite(self.body.query), "message": rewrite(self.body.message)})

    def form_values(self) -> Any:
        return self.body.model_dump()

    @classmethod
    def from_form(cls, row: NestedForm) -> Tree:
        texts = {name: row.part(cls.key).text(name) for name in CheckSpec.model_fields}
        return {cls.key: texts | {"severity": texts["severity"] or "error"}}


def rows_found(count: int) -> str:
    return "at least " * (count >= MAX_COUNTED_ROWS) + counted(count, "row")


def values_of(record: str) -> list[str | None]:
    """Split PostgreSQL's text for a row. Unlike JSON, it has each value's usual text and allows repeated names."""
    return [
        field[2] if field[1] is None else field[1].replace('""', '"').replace("\\\\", "\\")
        for field in FIELD.finditer(record, 1)
    ]
