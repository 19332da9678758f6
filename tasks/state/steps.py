"""The transitions of a step. Those that every step goes through are functions in steps.sql, one round trip each."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict
from uuid import UUID

from django.db.models import F, QuerySet

from tasks.models import Assignment, Step
from workspaces.utilities.prepared import fetch

TAKEN_AWAY = -1
"""The result of a transition whose step no longer belongs to the caller, because the caller's lease expired."""


class Claim(NamedTuple):
    """A running step that this process holds. Every change to the step requires the token."""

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
    run_id: int

    @classmethod
    def of(cls, step: Step) -> "Claim":
        return cls(*(getattr(step, name) for name in cls._fields))


class Handover(NamedTuple):
    """What a worker does next: the step that it has claimed, if any, and how many more workers to call."""

    claim: Claim | None
    run_id: int | None
    """After the end of a run, this is the next run of its backfill, or None."""
    resumes: int
    cancel_requested: bool
    workers_wanted: int
    workers_wanted_elsewhere: int
    """The number of workers wanted in the other pool (default or distributed)."""
    was_taken_away: bool

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Handover":
        width = len(Claim._fields)
        return cls(Claim(*row[:width]) if row[0] else None, *row[width - 1 :])


@dataclass(frozen=True, slots=True)
class Transition:
    """A transition that has not been sent yet, so that it can share a round trip with the next claim."""

    sql: str
    parameters: Sequence[Any] = ()

    def apply(self) -> int:
        """Execute the transition now. Return how many steps it made ready, or TAKEN_AWAY."""
        return int(fetch(f"select {self.sql}", self.parameters)[0][0])


class Child(TypedDict):
    """A step that is about to be added under a root, a call or a loop."""

    position: int
    kind: str
    code: str
    level: int
    distributed: bool
    predecessors_left: int
    attempt: int


def applied(made_ready: int) -> Transition:
    """Return a placeholder for a transition that has already been applied."""
    return Transition("%s::int", [made_ready])


def claim_next(run_id: int, lease_id: int, distributed: bool, wanted: bool, after: Transition | None) -> Handover:
    """Apply a transition and then, if the worker wants one, take the run's oldest step from ready to running."""
    sql, parameters = (after.sql, after.parameters) if after else ("null", ())
    arguments = [run_id, lease_id, distributed, wanted, *parameters]
    return Handover.of(fetch(f"select * from tierflow.claim_next(%s, %s, %s, %s, {sql})", arguments)[0])


def end(
    claim: Claim,
    state: str,
    error: str,
    record: str | None,
    used: list[str],
    affected: list[int],
    reused: int | None = None,
) -> Transition:
    """End a running step. Its siblings at the `affected` positions get closer to ready or, if it failed, never run."""
    positions = f"{{{','.join(map(str, affected))}}}"
    parameters = [claim.run_id, claim.id, claim.token, state, error, record, used or None, positions, reused]
    return Transition("tierflow.end_step(%s, %s, %s, %s, %s, %s, %s, %s, %s)", parameters)


def retry(claim: Claim, error: str, record: str | None, used: list[str], uses_a_retry: bool) -> Transition:
    """Keep a failed attempt as history, and add a ready one in its place."""
    parameters = [claim.run_id, claim.id, claim.token, error, record, used or None, int(uses_a_retry)]
    return Transition("tierflow.retry_step(%s, %s, %s, %s, %s, %s, %s)", parameters)


def add_children(claim: Claim, pass_number: int, dtp: str, children: Sequence[Child], reopened: int = 0) -> Transition:
    """Take a root, a call or a loop from running to open. It is ready again once these and `reopened` others end."""
    parameters = [claim.run_id, claim.id, claim.token, pass_number, dtp, json.dumps(children), reopened]
    return Transition("tierflow.add_children(%s, %s, %s, %s, %s, %s, %s)", parameters)


def holds(claim: Claim) -> bool:
    """Return whether the caller still holds the step. Inside `changing_run`, this stays true until the commit."""
    return bool(fetch("select tierflow.holds(%s, %s, %s)", [claim.run_id, claim.id, claim.token])[0][0])


def held(claim: Claim) -> QuerySet[Step]:
    return Step.objects.filter(pk=claim.id, token=claim.token, state=Step.State.RUNNING)


def save_details(claim: Claim, **details: Mapping[str, Any] | list[str]) -> bool:
    """Store a running step's `variables`, `record` or `globals_used`. Return False if it was taken away."""
    return bool(held(claim).update(**details))


def count_failure(claim: Claim) -> bool:
    """Use up one retry of a running call. Return False if it was taken away."""
    return bool(held(claim).update(failures=F("failures") + 1))


def put_back(claim: Claim) -> bool:
    """Make a step that changes no data ready again, after its worker or its connection was lost."""
    return bool(held(claim).update(state=Step.State.READY, losses=F("losses") + 1))


def remove_unstarted(parent: Claim) -> None:
    """Before a resume lays out the current pass again, remove its gates and the steps that never started."""
    children = Step.objects.filter(parent=parent.id, pass_number=parent.passes)
    children.filter(kind=Step.Kind.GATE).delete()
    children.filter(superseded=False, started_at=None).delete()


def reopen(step: Step, place: Child) -> None:
    """Let a call or a loop that had begun continue from where it stopped, at its place in the resumed plan."""
    Step.objects.filter(pk=step.pk).update(
        state=Step.State.WAITING if place["predecessors_left"] else Step.State.READY,
        reopened=True,
        error="",
        failures=0,
        losses=0,
        finished_at=None,
        position=place["position"],
        level=place["level"],
        predecessors_left=place["predecessors_left"],
    )


def rewind_parent(step: Step) -> None:
    """Mark the step's parent as failed in the step's pass, so that a resume continues from there."""
    Step.objects.filter(pk=step.parent_id or 0).update(state=Step.State.FAILED, passes=step.pass_number)


def supersede(run_id: int, ids: Collection[int]) -> None:
    """Turn steps, and all steps below them, into history. The variables that they set no longer count."""
    while ids:
        Step.objects.filter(pk__in=ids).update(superseded=True)
        Assignment.objects.filter(set_by__in=ids).delete()
        ids = list(Step.objects.filter(run=run_id, parent__in=ids, superseded=False).values_list("pk", flat=True))
