"""Cancelling the queued runs of a withdrawn version, or moving them to the live version."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from django.db.models import QuerySet

from tasks.definition.freezing import snapshots_by_code, upstream_dtps
from tasks.models import Dtp, Run, Version
from tasks.runs.cancelling import cancel
from tasks.runs.launching import check_parameters
from tasks.state.admission import parking, release, replace_code, roots_of
from tasks.state.runs import cancel_waiting
from workspaces import audit
from workspaces.errors import Refusal
from workspaces.locking.turns import changing_queue
from workspaces.models import User
from workspaces.utilities.phrases import listed

Choice = Literal["cancel", "move"]


def require_movable(runs: QuerySet[Run], snapshots: Mapping[str, int]) -> None:
    code, snapshot = next(iter(snapshots_by_code(dict(snapshots)).items()))
    begun = set(roots_of(runs).filter(passes__gt=0).values_list("run", flat=True))
    for run in runs.only("only", "parameters", "trigger").order_by("pk"):
        try:
            if run.pk in begun:
                raise Refusal("It has been resumed, and part of its work is done.")
            if missing := [each for each in run.only if each not in snapshot.summary["activities"]]:
                raise Refusal(f"That version lacks {listed(missing)}.")
            if run.trigger != Run.Trigger.SCHEDULE:
                check_parameters(code, snapshot.summary, run.parameters)
        except Refusal as cause:
            raise Refusal(f"Run {run.pk} cannot move. {cause} Cancel it first, or cancel all queued runs.") from None


@contextmanager
def holding_back(runs: QuerySet[Run]) -> Iterator[None]:
    """Keep the runs from starting while the change waits for its turn. Afterwards, release the remaining runs."""
    same = Run.objects.filter(pk__in=list(runs.values_list("pk", flat=True)))
    try:
        with parking(runs):
            pass
        yield
    finally:
        release_held_runs(same)


def cancel_or_move(actor: User, runs: QuerySet[Run], choice: Choice, reason: str) -> list[int]:
    """Cancel the runs or move them to their DTPs' live versions, and return their ids."""
    with parking(runs):
        found = list(runs.order_by("pk").values_list("pk", "dtp"))
        same = Run.objects.filter(pk__in=[pk for pk, _ in found])
        dtps = Dtp.objects.select_related("workspace", "live_version").in_bulk({dtp for _, dtp in found})
        if choice == "cancel":
            cancel_waiting(same)
            for run in same.filter(state__in=Run.ACTIVE):
                cancel(actor, run)
        else:
            for live in filter(None, (dtp.live_version for dtp in dtps.values())):
                move(same.filter(dtp=live.dtp_id), live)
            release_held_runs(same)
        audit.record_all(
            (actor, f"run.{choice}", f"run {pk} of {dtps[dtp]}", dtps[dtp].workspace, reason) for pk, dtp in found
        )
    return [pk for pk, _ in found]


def move(runs: QuerySet[Run], version: Version) -> None:
    awaited = sorted(upstream_dtps(snapshots_by_code(version.snapshots)))
    runs.filter(trigger=Run.Trigger.SCHEDULE).update(awaited_dtps=awaited, upstream_runs=[])
    replace_code(runs, snapshots=version.snapshots, version=version.number)


def release_held_runs(runs: QuerySet[Run]) -> None:
    with changing_queue():
        release(runs.exclude(previous__is_held=True))
