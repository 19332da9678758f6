"""Reusing an activity's last result, and keeping its new one. Neither takes a round trip of its own."""

import json
from collections.abc import Sequence
from typing import Any

from tasks.execution.activity.attempt import MAX_RECORDED_PIECES, Attempt
from tasks.execution.activity.failed_checks import repeat_failed_checks
from tasks.planning.plan import Reusable
from tasks.runs.fingerprints import UnknownValue, activity_key, fingerprint_of
from tasks.transaction.record import Outcome, from_receipt
from tasks.transaction.transaction import send_call
from variables.sql.clock import may_read_clock
from workspaces.errors import Refusal
from workspaces.warehouse.connections import Connection

LOOKUP = "tierflow.reusable_result(%s, %s, %s::bigint)"


class Reused(Exception):
    """The transaction's first call found a result to reuse, and did nothing else."""

    def __init__(self, run: str, receipt: str) -> None:
        self.run, self.receipt = int(run), receipt


def allow_reuse(attempt: Attempt) -> None:
    """Let the attempt's transaction raise Reused, or keep its result. Call it once the values are resolved."""
    context, frame, node = attempt.context, attempt.frame, attempt.node
    if isinstance(node.reuse, str) or context.run.is_debug:
        return
    try:
        # The fingerprint would list the files too, but could not be stopped while a store is silent.
        context.files.read_by(node.reads, attempt.is_stopped)
        fingerprint = fingerprint_of(context, frame.block.dtp, node, attempt.scope, len(frame.dtps) > 1)
    except (UnknownValue, Refusal):
        # The activity reports the error itself, unless its run condition skips it.
        return
    attempt.transaction.send = ReusingSender(attempt, node.reuse, fingerprint).send


class ReusingSender:
    """A sender of a transaction's calls. It looks for a result before the first, and keeps one after the last."""

    def __init__(self, attempt: Attempt, reusable: Reusable, fingerprint: str) -> None:
        self.run, self.node, self.record = attempt.context.run, attempt.node, attempt.record
        self.token, self.reusable, self.fingerprint = attempt.claim.token, reusable, fingerprint
        self.activity = activity_key(attempt.context, attempt.frame.block.dtp, attempt.node.code)
        self.must_look = not self.run.force

    def send(self, connection: Connection, function: str, parameters: Sequence[str]) -> Any:
        if function.startswith("end_activity(") and self.has_repeatable_literals():
            function, parameters = f"keep_result(%s, tierflow.{function})", [self.result(), *parameters]
        if not self.must_look:
            return send_call(connection, function, parameters)
        self.must_look = False
        query = f"select found, case when found is null then tierflow.{function} end from {LOOKUP} as found"
        [(found, answer)] = connection.execute(query, [*parameters, self.activity, self.fingerprint, self.run.pk])
        if found:
            raise Reused(*found.split(" ", 1))
        return answer

    def has_repeatable_literals(self) -> bool:
        """Check the code with its values, in all passes. The record of a very long loop does not have them all."""
        code = self.record.get("code", {})
        return len(code) < MAX_RECORDED_PIECES and not any(map(may_read_clock, code.values()))

    def result(self) -> str:
        made = self.reusable.made_tables
        parts = [(*read, read.name not in made) for read in self.node.reads if not read.is_variable]
        parts += [(*write, True) for write in self.node.writes if not write.is_variable]
        result = {"activity": self.activity, "fingerprint": self.fingerprint, "run": self.run.pk, "parts": parts}
        return json.dumps(result | {"token": str(self.token), "cast_columns": self.reusable.cast_columns})


def replay(attempt: Attempt, reused: Reused) -> Outcome:
    """Return the earlier outcome with its outputs and variables, but with the origins of this run's values."""
    attempt.transaction.end_unchanged()
    earlier, own = from_receipt(reused.receipt), attempt.record
    record = earlier.record
    record.pop("rows", None)
    record["reused"] = reused.run
    record["parameters"] = record.get("parameters", {}) | own.get("parameters", {})
    record["dtp_parameters"] = own.get("dtp_parameters", {})
    attempt.watch.globals_used = used = sorted({*earlier.globals_used, *attempt.watch.globals_used})
    repeat_failed_checks(attempt.claim, record, used)
    return Outcome("succeeded", "", record, used)
