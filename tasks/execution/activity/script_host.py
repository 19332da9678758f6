"""The worker's side of a script's `query`, `write` and `setv`."""

from collections.abc import Mapping, Sequence

from tasks.documents.pieces import Piece
from tasks.execution.activity.attempt import Attempt
from tasks.planning.analysis import analyse
from tasks.sandbox import run_script
from tasks.transaction.record import add_row_counts
from tasks.transaction.statements import FilledCode, Statement
from tasks.transaction.target import Target
from tasks.transaction.transaction import Rows
from variables import python, shell, sql
from variables.dtp_parameters import check_storable
from variables.placeholders import Value
from variables.query_values import QueryValues
from workspaces.errors import Refusal
from workspaces.warehouse.conversions import needs_no_conversion
from workspaces.warehouse.names import literal, quoted

WRITTEN = "pg_temp.tierflow_rows"


def perform_script(attempt: Attempt, target: Target | None, piece: Piece, values: Mapping[str, Value]) -> None:
    try:
        script = (python if piece.form == "python" else shell).fill(piece.text, values)
        attempt.note_code(piece.place, attempt.watch.mask(script.shown))
    except Refusal as refusal:
        raise Refusal(f"In {piece.place}: {refusal}") from None
    # Run the earlier statements first. If one fails, the script must not run or write to the log.
    if attempt.transaction.queue:
        attempt.transaction.flush()
    try:
        host = ScriptHost(attempt, target, piece.place, script.queried)
        run_script("python" if piece.form == "python" else "shell", script, host, attempt.context.site.timezone)
    except Refusal as refusal:
        raise Refusal(str(refusal) if piece.place in str(refusal) else f"In {piece.place}: {refusal}") from None


class ScriptHost:
    def __init__(self, attempt: Attempt, target: Target | None, place: str, queried: QueryValues) -> None:
        self.attempt, self.target, self.place, self.queried = attempt, target, place, queried

    def log(self, text: str) -> None:
        self.attempt.watch.log(text)

    def is_stopped(self) -> bool:
        return self.attempt.is_stopped()

    def refuse_secret(self, text: str, where: str) -> None:
        if (masker := self.attempt.watch.masker) and masker.mask(text) != text:
            raise Refusal(f"A secret cannot be passed to {where}.")

    def setv(self, name: str, value: str | None) -> None:
        check_storable("an output's name", name)
        check_storable(f"the output {name}", value or "")
        self.refuse_secret(f"{name}\n{value}", "setv")
        shown = "null" if value is None else literal(value)
        self.attempt.transaction.add(Statement(self.place, [f"select public.setv({literal(name)}, {shown})"]))

    def query(self, text: str) -> Rows:
        if "\0" in text:
            raise Refusal("The query contains a NUL character.")
        self.refuse_secret(text, "query, as it may not be used in SQL")
        context = self.attempt.context
        filled = self.queried.fill(text)
        self.require_listed(filled.text)
        filled = context.requalified(filled)
        code = FilledCode(f"{self.place}, query", filled, sql.fragment(filled.text))
        return self.attempt.transaction.open(Statement(code.place, [code]))

    def require_listed(self, text: str) -> None:
        """Raise early if a query reads an unlisted dataset.

        The check before the commit catches what the parser misses.
        """
        context, activity = self.attempt.context, self.attempt.activity
        listed = [*activity.reads, activity.target or ""] if activity else []
        allowed = {
            (context.schemas.get(space, space) or context.site.schema, code)
            for space, _, code in (each.rpartition(".") for each in listed)
        }
        for schema, name in analyse(text).tables:
            is_dataset = schema in context.schemas.values() if schema else name in context.datasets
            if is_dataset and (schema or context.site.schema, name) not in allowed:
                raise Refusal(
                    f"The script queries {name}, which is neither its target nor in the activity's reads. Add it there."
                )

    def json_columns(self) -> list[str]:
        return [name for name, kind in self.target.columns.items() if kind == "jsonb"] if self.target else []

    def write(self, columns: Sequence[str], rows: bytes) -> None:
        if self.target is None:
            raise Refusal("The script calls write, but the activity has no target dataset.")
        transaction, names = self.attempt.transaction, list(self.target.match(self.place, columns))
        if needs_no_conversion(rows, [(self.target.columns[name], name in self.target.key) for name in names]):
            add_row_counts(self.attempt.record, [self.place], [self.copy(self.target.table, names, rows)])
            return
        # Only an insert can convert rows, so they pass through a table of text.
        if WRITTEN not in transaction.made_tables:
            definitions = ", ".join(f"{quoted(name)} text" for name in self.target.columns)
            transaction.add(Statement(self.place, [f"create table {WRITTEN} ({definitions})"]))
            transaction.made_tables.add(WRITTEN)
        self.copy(WRITTEN, names, rows)
        transaction.add(self.target.appending(self.place, [f"select * from {WRITTEN}"], names))
        transaction.add(Statement(self.place, [f"truncate {WRITTEN}"]))
        transaction.flush()

    def copy(self, table: str, names: Sequence[str], rows: bytes) -> int:
        transaction = self.attempt.transaction
        copying = Statement(self.place, [f"copy {table} ({', '.join(map(quoted, names))}) from stdin"])
        with transaction.flush().cursor() as cursor, transaction.explaining([copying]):
            with cursor.copy(copying.text) as copy:
                copy.write(rows)
            return cursor.rowcount
