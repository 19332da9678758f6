"""Backfills: a chain of runs, each of which waits for the one before it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from graphlib import TopologicalSorter
from itertools import islice

from django.db import transaction
from django.db.models import Count

from tasks.definition.freezing import snapshots_by_code, upstream_dtps
from tasks.models import Backfill, Dtp, Run
from tasks.production.links import downstream_of
from tasks.runs.cancelling import cancel
from tasks.runs.launching import Launch, at_times, checked_run, draft_run, queue_runs
from tasks.state.runs import cancel_parked, chain
from tasks.state.same_slot import summary_of
from variables.cron import slots_of_date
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
    """By default each slot of the schedule or, with no schedule, each day."""
    environment: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    only: Collection[str] = ()
    downstream: bool = False


def plan_backfill(actor: User, dtp: Dtp, wish: BackfillRequest) -> list[Run]:
    """The runs that it would make, unsaved and in order. It refuses whatever starting would refuse."""
    if wish.last_day < wish.first_day:
        raise Refusal(f"The range is reversed: {wish.first_day} comes after {wish.last_day}. Swap the two days.")
    own = checked_run(actor, dtp, Launch(wish.environment, None, wish.parameters, wish.only, Run.Trigger.BACKFILL))
    every = rhythm_of(own, wish)
    runs = {dtp.code: [at_times(own, times) for times in limited(times_in_range(own, every, wish), 0)]}
    if not runs[dtp.code]:
        lacking = "slot of the schedule" if every == Every.SLOT else "month's last day"
        raise Refusal(f"No {lacking} falls on a business date from {wish.first_day} to {wish.last_day}. Widen it.")
    awaits = downstream_of(dtp, own.environment) if wish.downstream else {}
    days = sorted({run.business_date for run in runs[dtp.code]})
    for code in (code for code in TopologicalSorter(awaits).static_order() if code != dtp.code):
        other = downstream_run(actor, dtp.workspace.dtps.get(code=code), wish)
        times = (RunTimes.for_business_date(day, other.timezone) for day in days)
        slots = times_in_range(other, every, wish) if every == Every.SLOT and cron_of(other) else times
        runs[code] = [at_times(other, each) for each in limited(slots, sum(map(len, runs.values())))]
    return in_order(runs, awaits)


def start_backfill(actor: User, dtp: Dtp, wish: BackfillRequest) -> Backfill:
    """Queue all its runs. It returns at once."""
    runs = plan_backfill(actor, dtp, wish)
    own = next(run for run in runs if run.dtp_id == dtp.pk)
    with transaction.atomic():
        backfill = dtp.backfills.create(
            environment=own.environment,
            first_day=wish.first_day,
            last_day=wish.last_day,
            every=rhythm_of(own, wish),
            parameters=own.parameters,
            only=own.only,
            started_by=actor,
        )
        detail = f"{wish.first_day} to {wish.last_day}"
        audit.record(actor, "backfill.start", f"backfill {backfill} of {dtp}", dtp.workspace, detail)
        for run in runs:
            run.backfill = backfill
        chain(runs)
        note_upstream_runs(runs)
        queue_runs(runs)
    return backfill


def note_upstream_runs(runs: Sequence[Run]) -> None:
    """Each run uses its upstreams' latest runs of the same date before it in the chain."""
    upstreams = {run.dtp_id: run.snapshots for run in runs}
    codes = {dtp_id: sorted(upstream_dtps(snapshots_by_code(ids))) for dtp_id, ids in upstreams.items()}
    latest: dict[tuple[str, date], int] = {}
    for run in runs:
        wanted = ((code, run.business_date) for code in codes[run.dtp_id])
        run.upstream_runs = [latest[each] for each in wanted if each in latest]
        latest[run.dtp.code, run.business_date] = run.pk


def cancel_backfill(actor: User, backfill: Backfill) -> None:
    """The dates that have succeeded stay. The one that is running stops as any cancelled run does."""
    active = backfill.runs.filter(state__in=Run.ACTIVE)
    require(actor, Action.RUN, backfill)
    for dtp in Dtp.objects.filter(pk__in=active.values("dtp")):
        require(actor, Action.RUN, dtp)
    if active.exists():
        audit.record(actor, "backfill.cancel", f"backfill {backfill} of {backfill.dtp}", backfill.workspace)
    cancel_parked(active)
    for run in active.order_by("-pk"):
        cancel(actor, run)


def current_run(backfill: Backfill) -> Run | None:
    """The run that it is working on, or has stopped at. None once all have succeeded."""
    return backfill.runs.exclude(state=Run.State.SUCCEEDED).order_by("pk").first()


def counts_of(backfills: Collection[Backfill]) -> dict[int, Counter[str]]:
    """By backfill id, how many of its runs are in each state."""
    counts: dict[int, Counter[str]] = {backfill.pk: Counter() for backfill in backfills}
    for pk, state, count in (
        Run.objects.filter(backfill__in=counts).values_list("backfill", "state").annotate(Count("pk"))
    ):
        counts[pk][state] = count
    return counts


def state_of(counts: Counter[str]) -> str:
    """As a run's. Failed means stopped: it goes on when the failed run is resumed."""
    for state in (Run.State.RUNNING, Run.State.CANCELLED, Run.State.FAILED):
        if counts[state]:
            return state.value
    if counts[Run.State.QUEUED]:
        return (Run.State.RUNNING if counts[Run.State.SUCCEEDED] else Run.State.QUEUED).value
    return Run.State.SUCCEEDED.value


def cron_of(run: Run) -> str | None:
    return summary_of(run)["cron"]


def rhythm_of(run: Run, wish: BackfillRequest) -> str:
    if wish.every and wish.every not in Every.values:
        raise Refusal(f"A backfill cannot run every {wish.every}. Choose {', '.join(Every.values)}.")
    if wish.every == Every.SLOT and not cron_of(run):
        raise Refusal(f"{run.dtp} has no schedule, so it has no slots. Choose each day, or each month's last day.")
    return wish.every or (Every.SLOT if cron_of(run) else Every.DAY)


def times_in_range(run: Run, every: str, wish: BackfillRequest) -> Iterator[RunTimes]:
    # Refuses a year that is out of range before any run is drafted.
    RunTimes.for_business_date(wish.last_day, run.timezone)
    if every == Every.SLOT:
        slots = slots_of_date(cron_of(run) or "", run.timezone, wish.first_day, wish.last_day)
        return (RunTimes.at(slot, run.timezone) for slot in slots)
    days = map(date.fromordinal, range(wish.first_day.toordinal(), wish.last_day.toordinal() + 1))
    wanted = (day for day in days if every == Every.DAY or (day + timedelta(days=1)).day == 1)
    return (RunTimes.for_business_date(day, run.timezone) for day in wanted)


def limited(times: Iterator[RunTimes], so_far: int) -> list[RunTimes]:
    found = list(islice(times, MAX_RUNS - so_far + 1))
    if so_far + len(found) > MAX_RUNS:
        raise Refusal(f"A backfill makes at most {MAX_RUNS:,} runs, and this one needs more. Split the range.")
    return found


def downstream_run(actor: User, dtp: Dtp, wish: BackfillRequest) -> Run:
    """It takes those of the given parameters that it declares."""
    declared = draft_run(actor, dtp, Launch(wish.environment))[1][dtp.code].summary["parameters"]
    parameters = {name: value for name, value in wish.parameters.items() if name in declared}
    return checked_run(actor, dtp, Launch(wish.environment, parameters=parameters, trigger=Run.Trigger.BACKFILL))


def in_order(runs: Mapping[str, list[Run]], awaits: Mapping[str, set[str]]) -> list[Run]:
    """As the schedules would have run them: by time, but never before that day's first run of an upstream.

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
