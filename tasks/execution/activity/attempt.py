"""One attempt to run an analyst's code: its values, its transaction and its outcome."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import psycopg

from tasks.documents.pieces import Piece
from tasks.engines.dialects import DIALECTS
from tasks.execution.process.losses import Losses, record_crash, server_has_crashed
from tasks.execution.process.receipts import outcome_from_receipt
from tasks.execution.process.watch import Watch
from tasks.execution.process.worker_process import WorkerProcess
from tasks.execution.scope.frames import Frame
from tasks.execution.scope.run_scope import RunScope, require_globals
from tasks.planning.plan import Node
from tasks.runs.context import RunContext
from tasks.state.locks import worker_connection
from tasks.state.steps import Claim
from tasks.transaction.allowed_tables import AllowedTables
from tasks.transaction.disk import DISK_IS_FULL, is_disk_full
from tasks.transaction.record import Outcome, ParameterRecord
from tasks.transaction.statements import FilledCode, Statement, enclosed
from tasks.transaction.transaction import Transaction
from variables import sql, texts
from variables.masking import Masker
from variables.placeholders import Value
from variables.scope import Variable, source_globals
from workspaces.errors import Refusal
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.limits import ROW_REMEDY, reason_for_stop

DEFAULT_TIMEOUT = 3600
MAX_RECORDED_PIECES = 2000
MAX_ERROR_CHARACTERS = 8000


class Attempt:
    def __init__(self, process: WorkerProcess, context: RunContext, frame: Frame, claim: Claim) -> None:
        self.process, self.context, self.frame, self.claim = process, context, frame, claim
        self.node: Node = frame.block.nodes[claim.position]
        self.activity = None if self.node.kind == "loop" else frame.definition.activities[self.node.code]
        self.watch = Watch(claim, self.activity.timeout if self.activity else DEFAULT_TIMEOUT)
        self.record = self.watch.record
        self.scope = RunScope(context, frame)
        self.secrets: set[str] = set()
        self.connection: Connection | None = None
        self.pass_suffix = ""
        self.observe_rows: Callable[..., None] | None = None
        """Receives the rows that come from an engine outside PostgreSQL."""

    @cached_property
    def transaction(self) -> Transaction:
        target = (self.activity.target, self.activity.typology) if self.activity else ()
        tables = AllowedTables(self.context, self.node.reads, *target)
        return Transaction(self.connect, tables, self.record, f"{self.frame.block.dtp}/{self.node.code}")

    def connect(self) -> Connection:
        if self.connection is None:
            self.connection = self.process.connection(self.context.site, self.claim)
            # If a parallel worker dies, nothing shows whose it was. Without any, the step's own backend would die.
            if Losses.of(self.context, self.claim, self.claim.losses).unexplained > 1:
                self.connection.execute("set max_parallel_workers_per_gather = 0")
        return self.connection

    def run(self, work: Callable[[], Outcome]) -> Outcome:
        """Do the work while the watchdog monitors it. The outcome always shows correctly whether it committed."""
        witness = worker_connection()
        with self.process.watching(self.watch):
            try:
                # The previous attempt may have crashed PostgreSQL by filling its disk. Do not repeat that.
                if self.claim.losses and is_disk_full():
                    raise Refusal(DISK_IS_FULL)
                outcome = work()
            except Refusal as refusal:
                outcome = self.outcome_after_error(str(refusal), is_certain=True)
            except psycopg.Error as error:
                if self.has_lost_backend_silently(error) and server_has_crashed(witness):
                    record_crash(self.context, self.claim)
                if reason := reason_for_stop(error, self.process.backend[0] if self.connection else None):
                    outcome = self.outcome_after_error(reason, is_certain=True)
                else:
                    cause = f"The connection to the datasets was lost: {error}"
                    outcome = self.outcome_after_error(cause, is_certain=False)
            except BaseException:
                self.disconnect()
                raise
        self.watch.close_log()
        return outcome

    def has_lost_backend_silently(self, error: psycopg.Error) -> bool:
        if self.connection is None or not self.connection.broken or error.sqlstate or self.watch.has_shutdown_notice:
            return False
        # Code that turns warnings off would not have received PostgreSQL's.
        return not any("client_min_messages" in code.lower() for code in self.record.get("code", {}).values())

    def disconnect(self) -> bool:
        """Close the connection, as a failure can leave session state behind. Return whether the rollback succeeded."""
        if self.connection is None:
            return True
        try:
            self.connection.rollback()
        except psycopg.Error:
            return False
        finally:
            self.connection.close()
        return True

    def outcome_after_error(self, cause: str, is_certain: bool) -> Outcome:
        rolled_back = self.disconnect()
        if not (is_certain and rolled_back) and (
            outcome := outcome_from_receipt(self.claim.token, *self.process.backend)
        ):
            return outcome
        # The message may quote a value that was looked up but not yet used.
        seen = source_globals(filter(None, [*self.scope.seen.values(), *self.scope.outputs.values()]))
        self.watch.globals_used = sorted({*self.watch.globals_used, *seen})
        self.record.pop("rows", None)
        self.record.pop("variables", None)
        if ROW_REMEDY in cause and self.watch.large_row:
            cause = cause.replace(ROW_REMEDY, f"The row begins with {self.watch.large_row}.\n{ROW_REMEDY}")
        outcome = Outcome("failed", self.watch.mask(cause)[:MAX_ERROR_CHARACTERS], self.record, self.watch.globals_used)
        if self.watch.stop_reason == "timeout":
            return replace(outcome, error=f"It reached its timeout of {self.watch.timeout} s, and changed nothing.")
        if self.watch.stop_reason == "cancelled":
            return replace(outcome, state="cancelled", error="")
        if self.watch.stop_reason == "lost" or not is_certain:
            # Give a server that refuses connections a moment to recover.
            time.sleep(0 if self.connection else 1)
            return replace(outcome, state="lost", error="Its worker was lost." if is_certain else outcome.error)
        return outcome

    def is_stopped(self) -> bool:
        # On a host that has lost its network, the watchdog is blocked too, so check the lease here.
        if self.process.lease.has_expired:
            self.watch.stop("lost")
        return self.watch.stop_reason is not None

    def stop_if_asked(self) -> None:
        if self.is_stopped():
            raise Refusal("It was stopped.")

    def ended(self, state: str) -> Outcome:
        """Return the outcome of work that changed nothing."""
        self.transaction.end_unchanged()
        return Outcome("skipped" if state == "skipped" else "succeeded", "", self.record, self.watch.globals_used)

    def use(self, variables: Mapping[str, Variable]) -> None:
        """Check the permission for values that are about to be used, and record them."""
        if fresh := [name for name in source_globals(variables.values()) if name not in self.watch.globals_used]:
            require_globals(self.context, self.authors(), fresh)
            self.watch.globals_used += fresh
        for name, variable in variables.items():
            if variable.secret and variable.text and variable.text not in self.secrets:
                self.secrets.add(variable.text)
                self.watch.masker = Masker(self.secrets)
            if variable.text is not None:
                entry = ParameterRecord(value="***" if variable.secret else variable.text, origin=variable.origin)
                if variable.run:
                    entry["run"] = variable.run
                self.record.setdefault("parameters", {})[name] = entry
            if variable.warning:
                self.warn(variable.warning)

    def authors(self) -> dict[str, int | None]:
        """Return the authors of all code that runs in this attempt. A loop's SQL belongs to the DTP's author."""
        definition, authors = self.frame.definition, {}
        if self.activity:
            authors["This activity"] = definition.frozen.authors.get(self.node.code)
        for code in [each.loop for each in self.activity.operations] if self.activity else [self.node.code]:
            if code and not definition.loops[code].text.isdigit():
                authors[f"The loop {code}"] = definition.frozen.author
        return authors

    def warn(self, warning: str) -> None:
        if warning not in self.record.setdefault("warnings", []):
            self.record["warnings"].append(warning)

    def note_code(self, place: str, text: str) -> None:
        code = self.record.setdefault("code", {})
        # A long operation loop keeps its first passes and its latest.
        code[place + (self.pass_suffix if len(code) < MAX_RECORDED_PIECES else ", latest pass")] = text

    def fill(self, piece: Piece, values: Mapping[str, Value]) -> FilledCode:
        """Fill in the values of a piece of SQL or text. A query or an expression is made safe to put in parentheses."""
        try:
            if piece.language == "text":
                filled = texts.fill(piece.text, values, piece.form)
                self.note_code(piece.place, filled.text)
                return FilledCode(piece.place, filled, filled.text)
            filled = DIALECTS[piece.dialect].fill(piece.text, values)
            # Spark's views already stand for the debug copies.
            if piece.form != "external" and piece.dialect != "spark":
                filled = self.context.requalified(filled)
            self.note_code(piece.place, filled.text)
            return FilledCode(piece.place, filled, filled.text if piece.form == "script" else sql.fragment(filled.text))
        except Refusal as refusal:
            raise Refusal(f"In {piece.place}: {refusal}") from None

    def holds(self, condition: FilledCode) -> bool:
        query = Statement(condition.place, ["select 1 where ", *enclosed(condition), " is true"])
        return self.transaction.value(query) is not None
