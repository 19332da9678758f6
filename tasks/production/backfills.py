"""Backfills: a chain of runs, each of which waits for the one before it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from graphlib import TopologicalSorter
from itertools import islice

from django.db import transaction
from django.db.models import Count, QuerySet
from django.utils import timezone

from tasks.definition.freezing import snapshots_by_code, upstream_dtps
from tasks.models import Backfill, Dtp, Run
from tasks.production.links import downstream_of
from tasks.runs.cancelling import cancel
from tasks.runs.launching import Launch, at_times, checked_run, draft_run, queue_runs
from tasks.state.runs import cancel_waiting, chain
from tasks.state.same_slot import timetable_of
from variables.dates import RunTimes
from workspaces import audit
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.permissions import Action, require

MAX_RUNS = 10_000
Every = Backfill.Every


@dataclass(frozen=True)
class BackfillRequest:
    first_day: date
    last_day: date
    every: str | None = None
    """The interval. The default is each slot of the schedule or, without a schedule, each day."""
    environment: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    only: Collection[str] = ()
    downstream: bool = False
    force: bool = False

    def launch(self, parameters: Mapping[str, str], only: Collection[str] = ()) -> Launch:
        return Launch(self.environment, None, parameters, only, Run.Trigger.BACKFILL, force=self.force)


def plan_backfill(actor: User, dtp: Dtp, request: BackfillRequest) -> list[Run]:
    """Return the runs that the backfill would create, unsaved and in order. The checks are those of a start."""
    if request.last_day < request.first_day:
        raise Refusal(f"The range is reversed: {request.first_day} comes after {request.last_day}. Swap the two days.")
    own = checked_run(actor, dtp, request.launch(request.parameters, request.only))
    every = interval_of(own, request)
    runs = {dtp.code: [at_times(own, times) for times in within_run_limit(times_in_range(own, every, request), 0)]}
    if not runs[dtp.code]:
        lacking = "slot of the schedule" if every == Every.SLOT else "month's last day"
        raise Refusal(
            f"No {lacking} falls on a business date from {request.first_day} to {request.last_day}. Widen it."
        )
    awaits = downstream_of(dtp, own.environment) if request.downstream else {}
    days = sorted({run.business_date for run in runs[dtp.code]})
    for code in (code for code in TopologicalSorter(awaits).static_order() if code != dtp.code):
        other = downstream_run(actor, dtp.workspace.dtps.get(code=code), request)
        times = (RunTimes.for_business_date(day, other.timezone) for day in days)
        slots = times_in_range(other, every, request) if every == Every.SLOT and timetable_of(other) else times
        runs[code] = [at_times(other, each) for each in within_run_limit(slots, sum(map(len, runs.values())))]
    return in_schedule_order(runs, awaits)


def future_warning(runs: Sequence[Run]) -> str:
    """Return a warning if some of a backfill's business dates have not ended yet, or else ""."""
    latest = RunTimes.at(timezone.now(), runs[0].timezone).business.date()
    if not (days := {run.business_date for run in runs if run.business_date > latest}):
        return ""
    return (
        f"The backfill includes business dates that have not ended: {len(days):,}, up to {max(days)}. "
        "Their runs do not wait for those dates, and a schedule will run them again."
    )


def start_backfill(actor: User, dtp: Dtp, request: BackfillRequest) -> Backfill:
    """Queue all runs of a backfill, and return without waiting for them."""
    with audit.recording_refusals(actor, "run.refuse", f"backfill of {dtp}", dtp.workspace):
        runs = plan_backfill(actor, dtp, request)
    own = next(run for run in runs if run.dtp_id == dtp.pk)
    with transaction.atomic():
        backfill = dtp.backfills.create(
            environment=own.environment,
            first_day=request.first_day,
            last_day=request.last_day,
            every=interval_of(own, request),
            parameters=own.parameters,
            only=own.only,
            started_by=actor,
        )
        detail = f"{request.first_day} to {request.last_day}"
        audit.record(actor, "backfill.start", f"backfill {backfill} of {dtp}", dtp.workspace, detail)
        for run in runs:
            run.backfill = backfill
        chain(runs)
        link_upstream_runs(runs)
        queue_runs(runs)
    return backfill


def link_upstream_runs(runs: Sequence[Run]) -> None:
    """Link each run to its upstreams' latest earlier runs in the chain that have the same business date."""
    upstreams = {run.dtp_id: run.snapshots for run in runs}
    codes = {dtp_id: sorted(upstream_dtps(snapshots_by_code(ids))) for dtp_id, ids in upstreams.items()}
    latest: dict[tuple[str, date], int] = {}
    for run in runs:
        wanted = ((code, run.business_date) for code in codes[run.dtp_id])
        run.upstream_runs = [latest[each] for each in wanted if each in latest]
        latest[run.dtp.code, run.business_date] = run.pk


def cancel_backfill(actor: User, backfill: Backfill) -> None:
    """Cancel the backfill's queued and running runs. The dates that have succeeded are kept."""
    active = backfill.runs.filter(state__in=Run.ACTIVE)
    require(actor, Action.RUN, backfill)
    require_may_run(actor, active)
    if active.exists():
        audit.record(actor, "backfill.cancel", f"backfill {backfill} of {backfill.dtp}", backfill.workspace)
    cancel_waiting(active)
    for run in active.order_by("-pk"):
        cancel(actor, run)


def require_may_run(actor: User, runs: QuerySet[Run]) -> None:
    """Raise unless the actor may run the DTP of each of these runs, which can include downstream DTPs."""
    for dtp in Dtp.objects.filter(pk__in=runs.values("dtp")):
        require(actor, Action.RUN, dtp)


def current_run(backfill: Backfill) -> Run | None:
    """Return the run that the backfill is working on or has stopped at, or None if all have succeeded."""
    return backfill.runs.exclude(state=Run.State.SUCCEEDED).order_by("pk").first()


def counts_of(backfills: Collection[Backfill]) -> dict[int, Counter[str]]:
    """Count the runs in each state, by backfill id."""
    counts: dict[int, Counter[str]] = {backfill.pk: Counter() for backfill in backfills}
    for pk, state, count in (
        Run.objects.filter(backfill__in=counts).values_list("backfill", "state").annotate(Count("pk"))
    ):
        counts[pk][state] = count
    return counts


def state_of(counts: Counter[str]) -> str:
    """Return the backfill's state. A failed backfill continues when its failed run is resumed."""
    for state in (Run.State.RUNNING, Run.State.CANCELLED, Run.State.FAILED):
        if counts[state]:
            return state.value
    if counts[Run.State.QUEUED]:
        return (Run.State.RUNNING if counts[Run.State.SUCCEEDED] else Run.State.QUEUED).value
    return Run.State.SUCCEEDED.value


def interval_of(run: Run, request: BackfillRequest) -> str:
    if request.every and request.every not in Every.values:
        raise Refusal(f"A backfill cannot run every {request.every}. Choose {', '.join(Every.values)}.")
    if request.every == Every.SLOT and not timetable_of(run):
        raise Refusal(f"{run.dtp} has no schedule, so it has no slots. Choose each day, or each month's last day.")
    return request.every or (Every.SLOT if timetable_of(run) else Every.DAY)


def times_in_range(run: Run, every: str, request: BackfillRequest) -> Iterator[RunTimes]:
    # Refuses a year that is out of range before any run is drafted.
    RunTimes.for_business_date(request.last_day, run.timezone)
    if every == Every.SLOT and (timetable := timetable_of(run)):
        slots = timetable.slots_of_date(request.first_day, request.last_day)
        return (RunTimes.at(slot, run.timezone) for slot in slots)
    days = map(date.fromordinal, range(request.first_day.toordinal(), request.last_day.toordinal() + 1))
    wanted = (day for day in days if every == Every.DAY or (day + timedelta(days=1)).day == 1)
    return (RunTimes.for_business_date(day, run.timezone) for day in wanted)


def within_run_limit(times: Iterator[RunTimes], so_far: int) -> list[RunTimes]:
    found = list(islice(times, MAX_RUNS - so_far + 1))
    if so_far + len(found) > MAX_RUNS:
        raise Refusal(f"A backfill makes at most {MAX_RUNS:,} runs, and this one needs more. Split the range.")
    return found


def downstream_run(actor: User, dtp: Dtp, request: BackfillRequest) -> Run:
    """Draft a run of a downstream DTP, with those of the request's parameters that the DTP declares."""
    declared = draft_run(actor, dtp, Launch(request.environment))[1][dtp.code].summary["parameters"]
    parameters = {name: value for name, value in request.parameters.items() if name in declared}
    return checked_run(actor, dtp, request.launch(parameters))


def in_schedule_order(runs: Mapping[str, list[Run]], awaits: Mapping[str, set[str]]) -> list[Run]:
    """Sort the runs as the schedules would: by time, but never before that day's first run of an upstream.

    `runs` lists each DTP after its upstreams.
    """
    first_start: dict[tuple[str, date], datetime] = {}
    placed = []
    for code, own in runs.items():
        for run in own:
            due, day = run.scheduled_at.astimezone(UTC), run.business_date
            start = max([due, *(first_start.get((upstream, day), due) for upstream in awaits.get(code, ()))])
            first_start.setdefault((code, day), start)
            placed.append((start, run))
    return [run for _, run in sorted(placed, key=lambda pair: pair[0])]
