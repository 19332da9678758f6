"""The engine's way into the application's database. These few statements decide the speed of small steps."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

import psycopg
from django.db import connection

from workspaces.prepared import fetch
from workspaces.turns import patience

# The receipt is the durable record. Both databases share one log, so its commit also flushes what came before.
# A frozen worker must not keep a run's lock, and a plan made while the tables were empty must still use indexes.
SESSION = """
    set synchronous_commit = off;
    set enable_seqscan = off;
    set enable_bitmapscan = off;
    set plan_cache_mode = force_generic_plan;
    set jit = off;
    set idle_in_transaction_session_timeout = '{patience}';
"""
TAKEN_AWAY = -1


class Claim(NamedTuple):
    """A step that this process holds."""

    id: int
    parent_id: int | None
    pass_number: int
    position: int
    kind: str
    token: UUID
    passes: int
    reopened: bool
    attempt: int
    failures: int
    losses: int
    error: str


class Handover(NamedTuple):
    """After a run's end, it is of the next run in the chain or, with none, all None."""

    claim: Claim | None
    run_id: int
    resumes: int
    cancel_requested: bool
    spare: int
    spare_elsewhere: int
    was_taken_away: bool

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Handover":
        width = len(Claim._fields)
        return cls(Claim(*row[:width]) if row[0] else None, *row[width:])


@dataclass(frozen=True, slots=True)
class Transition:
    """A call that gives how many steps it made ready. It can share a round trip with the next claim."""

    sql: str
    parameters: Sequence[Any] = ()

    def apply(self) -> int:
        return int(fetch(f"select {self.sql}", self.parameters)[0][0])


def already(readied: int) -> Transition:
    return Transition("%s::int", [readied])


def finish(
    run_id: int, claim: Claim, state: str, error: str, record: str | None, used: list[str] | None, affected: list[int]
) -> Transition:
    positions = f"{{{','.join(map(str, affected))}}}"
    parameters = [run_id, claim.id, claim.token, state, error, record, used or None, positions]
    return Transition("tierflow.finish(%s, %s, %s, %s, %s, %s, %s, %s)", parameters)


def retry(run_id: int, claim: Claim, error: str, record: str | None, used: list[str] | None, spent: bool) -> Transition:
    parameters = [run_id, claim.id, claim.token, error, record, used or None, int(spent)]
    return Transition("tierflow.retry(%s, %s, %s, %s, %s, %s, %s)", parameters)


def lay_out(
    run_id: int, claim: Claim, number: int, dtp: str, children: list[dict[str, Any]], kept: int = 0
) -> Transition:
    parameters = [run_id, claim.id, claim.token, number, dtp, json.dumps(children), kept]
    return Transition("tierflow.lay_out(%s, %s, %s, %s, %s, %s, %s)", parameters)


def once_begun(run_id: int, claim: Claim, variables: str, then: Transition) -> Transition:
    """Start a root with these variables and, if it is still held, go on."""
    parameters = [run_id, claim.id, claim.token, variables, *then.parameters]
    return Transition(f"case when tierflow.begin_run(%s, %s, %s, %s) then {then.sql} else {TAKEN_AWAY} end", parameters)


def hand_over(run_id: int, lease_id: int, distributed: bool, wanted: bool, after: Transition | None) -> Handover:
    """Apply a transition and claim the next step."""
    sql, parameters = (after.sql, after.parameters) if after else ("null", ())
    arguments = [run_id, lease_id, distributed, wanted, *parameters]
    return Handover.of(fetch(f"select * from tierflow.claim(%s, %s, %s, %s, {sql})", arguments)[0])


def succeed(run_id: int, root: Claim, writers: str) -> Handover | None:
    """A run's usual end. None where scheduled runs wait for it, which takes `end_run`."""
    rows = fetch("select * from tierflow.succeed(%s, %s, %s, %s)", [run_id, root.id, root.token, writers])
    return Handover.of(rows[0]) if rows else None


def tuned_session() -> psycopg.Connection[Any]:
    """Call it outside any transaction, whose rollback would undo the settings."""
    connection.ensure_connection()
    return tuned(connection.connection)


@lru_cache(maxsize=1)
def tuned(raw: psycopg.Connection[Any]) -> psycopg.Connection[Any]:
    raw.execute(SESSION.format(patience=patience()))
    return raw
