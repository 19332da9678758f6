"""Running a free SQL script."""

import re
from dataclasses import replace

from tasks.operations.base import Operation, RunningActivity
from tasks.transaction.statements import DISCARDING_ROWS, Statement
from variables.sql import refuse_transaction_control, split_statements
from workspaces.errors import Refusal

QUERY_WORDS = ("select", "with", "values", "table")
WRITE_WORDS = ("insert", "update", "delete", "merge")
REPLACES_ROWS = re.compile(r"\b(update|delete|merge|truncate)\b", re.IGNORECASE)
BRINGS_TABLES = re.compile(r"\b(create|do|call|temp|temporary|pg_temp|search_path)\b", re.IGNORECASE)


class SqlScript(Operation[str]):
    key = "sql"
    label = "SQL"
    purpose = "Any SQL statements. They may change only the target."
    code_form = "script"
    fits_in_template = builds_on_rows = may_create_tables = is_repeatable = True

    @property
    def replaces_rows(self) -> bool:
        return bool(REPLACES_ROWS.search(self.body))

    @property
    def brings_tables(self) -> bool:
        return bool(BRINGS_TABLES.search(self.body))

    def run(self, activity: RunningActivity) -> None:
        script = activity.fill(self.pieces[0])
        activity.transaction.has_temporary_objects = True
        for statement in split_statements(script.text):
            code = replace(script, text=statement.text, offset=statement.offset)
            try:
                refuse_transaction_control(statement)
            except Refusal as refusal:
                raise Refusal(f"{refusal} ({code.where(0)})") from None
            prefix = DISCARDING_ROWS if statement.first_word in QUERY_WORDS else ""
            activity.transaction.add(Statement(self.place, [prefix, code], tally=statement.first_word in WRITE_WORDS))
