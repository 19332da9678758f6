"""An attempt's transaction. Statements wait in a queue, so that a simple activity is one round trip."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any
from uuid import UUID

import psycopg
from psycopg.types.string import TextLoader

from tasks.transaction.allowed_tables import AllowedTables
from tasks.transaction.disk import DISK_IS_FULL
from tasks.transaction.literals import probes
from tasks.transaction.record import Outcome, PendingReceipt, Record, add_row_counts, committed
from tasks.transaction.statements import Statement, explain
from workspaces.errors import Refusal
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import literal
from workspaces.warehouse.versions import Kind

MAX_QUEUED = 200
MARK = re.compile(r"/\*(?:counts )?tf(\d+)\*/")


def marked(number: int, sql: Statement) -> str:
    """Prefix a statement with a numbered comment, which identifies the statement in an error's context."""
    return f"/*{'counts ' if sql.counts_itself else ''}tf{number}*/{sql.text}"


def batch(statements: Sequence[Statement], known: list[Statement]) -> list[Any]:
    """Convert statements to the argument of tierflow.perform, and add each to `known` at the index of its mark."""

    def note(sql: Statement) -> str:
        known.append(sql)
        return marked(len(known) - 1, sql)

    return [
        {"direct": note(sql), "sources": staging.sources, "query": note(staging.query), "staged": note(staging.insert)}
        if (staging := sql.staged)
        else note(sql)
        for sql in statements
    ]


def tallies(statements: Sequence[Statement]) -> list[str | None]:
    return [sql.place if sql.tally else None for sql in statements]


def send_call(connection: Connection, function: str, parameters: Sequence[str]) -> Any:
    return connection.execute(f"select tierflow.{function}", parameters).fetchall()[0][0]


class Transaction:
    def __init__(
        self, connect: Callable[[], Connection], allowed_tables: AllowedTables, record: Record, activity: str = ""
    ) -> None:
        self.connect, self.allowed_tables, self.record, self.activity = connect, allowed_tables, record, activity
        self.write_counts: str | None = None
        """The target's write counts from before the first statement, if that ran before the commit."""
        self.send: Callable[[Connection, str, Sequence[str]], Any] = send_call
        """Reuse replaces this function, so that its own calls share the round trips of the transaction."""
        self.queue: list[Statement] = []
        self.has_begun = False
        self.has_temporary_objects = False
        """While this is false, a query has the same meaning inside the transaction and outside it."""
        self.made_tables: set[str] = set()
        self.numbers = count(1)

    @contextmanager
    def explaining(self, known: Sequence[Statement]) -> Iterator[None]:
        """Turn a database error into a Refusal. An error from a lost connection is raised unchanged."""
        connection = self.connect()
        try:
            yield
        except psycopg.Error as error:
            if connection.closed or error.diag.severity_nonlocalized in ("FATAL", "PANIC"):
                raise
            if isinstance(error, psycopg.errors.UniqueViolation) and error.diag.schema_name == "tierflow":
                raise psycopg.OperationalError("the attempt was taken away from its worker") from None
            if isinstance(error, psycopg.errors.DiskFull):
                raise Refusal(DISK_IS_FULL) from None
            if error.sqlstate in ("TF001", "TF002"):
                raise Refusal(self.allowed_tables.describe_violation(error)) from None
            if error.sqlstate == "TF003":
                # Locks and rules judge the whole transaction at its commit, so no statement is to blame.
                raise Refusal(explain(error, None)) from None
            marks = MARK.findall(f"{error.diag.context} {error.diag.internal_query}")
            numbers = [number for number in map(int, marks) if number < len(known)]
            sql = known[numbers[-1]] if numbers else known[0] if len(known) == 1 else None
            raise Refusal(explain(error, sql, self.allowed_tables.advice(error))) from None

    def call(self, function: str, parameters: Sequence[str], known: Sequence[Statement]) -> Any:
        with self.explaining(known):
            return self.send(self.connect(), function, parameters)

    def add(self, sql: Statement) -> None:
        self.probe(sql)
        self.queue.append(sql)
        if len(self.queue) >= MAX_QUEUED:
            self.flush()

    def probe(self, sql: Statement) -> None:
        self.queue += probes(sql, self.allowed_tables.context.site.timezone)

    def flush(self) -> Connection:
        """Run the queued statements, and return the connection with its transaction open."""
        if not self.has_begun:
            part = literal(self.allowed_tables.part) if self.allowed_tables.part else "null"
            begun = self.connect().execute(f"begin; select tierflow.write_counts({part})::text")
            self.has_begun = True
            begun.nextset()
            [(self.write_counts,)] = begun
        if self.queue:
            queue, self.queue, known = self.queue, [], list[Statement]()
            add_row_counts(
                self.record, tallies(queue), self.call("perform(%s)", [json.dumps(batch(queue, known))], known)
            )
        return self.connect()

    def value(self, sql: Statement, needs_rows: bool = True) -> str | None:
        """Run a read-only query and return its first value."""
        if needs_rows:
            self.probe(sql)
        if needs_rows or self.has_temporary_objects:
            self.flush()
        found: str | None = self.call("value(%s)", [marked(0, sql)], [sql])
        return found

    def open(self, sql: Statement) -> "Rows":
        self.probe(sql)
        self.flush()
        name = f"tierflow_{next(self.numbers)}"
        self.call("open(%s, %s)", [name, marked(0, sql)], [sql])
        return Rows(self, name, sql)

    def end_unchanged(self) -> None:
        """End a transaction that only read, after checking that its reads were allowed."""
        if self.has_begun:
            self.call(
                "verify(%s, %s)",
                [json.dumps(self.allowed_tables.readable), json.dumps(self.allowed_tables.writable)],
                [],
            )
            self.connect().execute("rollback")

    def commit(
        self, token: UUID, reporting: Sequence[Statement], globals_used: list[str], declared: list[str]
    ) -> Outcome:
        for sql in reporting:
            self.probe(sql)
        draft = PendingReceipt(
            record=self.record, globals_used=globals_used, tallies=tallies([*self.queue, *reporting]), declared=declared
        )
        known: list[Statement] = []
        job = {
            "statements": batch(self.queue, known),
            "readable": self.allowed_tables.readable,
            "writable": self.allowed_tables.writable,
            "token": str(token),
            "draft": json.dumps(draft),
            **self.version(),
        }
        if reporting:
            job |= {"reporting": batch(reporting, known), "published": self.allowed_tables.published}
        result = self.call("end_activity(%s)", [json.dumps(job)], known)
        if self.has_begun:
            with self.explaining([]):
                self.connect().execute("commit")
        return committed(draft, json.loads(result))

    def version(self) -> dict[str, Any]:
        """Return the keys of the job with which tierflow.end_activity records the target's version."""
        tables = self.allowed_tables
        if not tables.part:
            return {}
        version = {
            "schema": tables.context.site.schema,
            "dataset": tables.target,
            "typology": tables.typology or "",
            "kind": Kind.ACTIVITY,
            "run": tables.context.run.pk,
            "activity": self.activity,
            "file": ", ".join([*self.record.get("uploads", ()), *self.record.get("files", ())]),
        }
        return {"version": version, "part": tables.part, "copy": tables.copy, "before": self.write_counts}


class Rows:
    """A cursor that returns values in PostgreSQL's text format."""

    def __init__(self, transaction: Transaction, name: str, sql: Statement) -> None:
        self.transaction, self.name, self.sql = transaction, name, sql
        self.cursor = transaction.connect().cursor()
        with transaction.explaining([sql]):
            described = self.cursor.execute(f"fetch 0 from {name}").description or []
        self.columns = [(column.name, type_name(column.type_code)) for column in described]
        for column in described:
            self.cursor.adapters.register_loader(column.type_code, TextLoader)

    def fetch(self, count: int) -> list[tuple[str | None, ...]]:
        with self.transaction.explaining([self.sql]):
            return self.cursor.execute(f"fetch {count:d} from {self.name}").fetchall()

    def close(self) -> None:
        self.transaction.add(Statement(self.sql.place, [f"close {self.name}"]))


def type_name(oid: int) -> str:
    known = psycopg.postgres.types.get(oid)
    return "text" if known is None else known.name if known.oid == oid else f"_{known.name}"
