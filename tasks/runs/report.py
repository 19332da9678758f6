"""A run as one reader may see it. Pages, the API and commands all read runs through here."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import Case, Count, F, OuterRef, QuerySet, Subquery, When

from tasks.definition.freezing import snapshots_by_code
from tasks.models import Lease, LogChunk, Run, Step
from tasks.runs.files import file_entries, visible_files
from tasks.state.leases import live_leases
from tasks.state.upstream_runs import awaited
from variables.access import hidden_from
from workspaces.locking.turns import describe_wait
from workspaces.models import Turn, User

SHOWN_KINDS = (Step.Kind.ACTIVITY, Step.Kind.CALL)


def shown_state(state: str, has_started: bool) -> str:
    """Return the state that users see for a step's internal state."""
    if state in Step.UNFINISHED:
        return "running" if has_started and state != Step.State.WAITING else "queued"
    return state


def latest_attempts(run: Run) -> QuerySet[Step]:
    return Step.objects.filter(run=run, superseded=False, kind__in=SHOWN_KINDS)


def with_latest_start(runs: QuerySet[Run]) -> QuerySet[Any]:
    """Annotate runs with `latest_start`, which a resume resets. It is None while the run waits to begin."""
    roots = Step.objects.filter(run=OuterRef("pk"), code="", parent=None).values("started_at")
    return runs.annotate(latest_start=Case(When(resumes=0, then=F("started_at")), default=Subquery(roots)))


def redact(reader: User, run: Run, steps: Iterable[Step]) -> set[int]:
    """Remove, in place, what the reader may not see. Return the ids of those steps, whose logs must be hidden too."""
    steps = [step for step in steps if step.globals_used]
    hidden = set(hidden_from(reader, {name for step in steps for name in step.globals_used}, as_of=run.frozen_at))
    redacted = set()
    for step in steps:
        if names := sorted(hidden.intersection(step.globals_used)):
            notice = f"Hidden: it used {', '.join(names)}, which you have no permission to use."
            step.record, step.error = {"warnings": [notice]}, step.error and notice
            redacted.add(step.pk)
    return redacted


def cause_of(run: Run) -> Step | None:
    """Return the step that made the run fail, without redacting it.

    A step ends before the calls and loops around it, so the earliest failure is the cause.
    """
    failed = Step.objects.filter(run=run, state=Step.State.FAILED, superseded=False)
    root = failed.filter(code="", parent=None).first()
    cause = (
        failed.filter(finished_at__gte=root.started_at).order_by("finished_at").first()
        if root and root.started_at
        else None
    )
    return cause or root


def first_failure(reader: User, run: Run) -> Step | None:
    step = cause_of(run) if run.state == Run.State.FAILED else None
    redact(reader, run, [step] if step else [])
    return step


def name_in_run(run: Run, step: Step) -> str:
    name = step.code if step.dtp == next(iter(run.snapshots)) else f"{step.dtp}/{step.code}"
    return f"loop {name}" if step.kind == Step.Kind.LOOP else name


def error_of(reader: User, run: Run) -> str | None:
    if run.state == Run.State.CANCELLED:
        return "The run was cancelled."
    if (step := first_failure(reader, run)) is None:
        return None
    if not step.code:
        return step.error
    where = pass_around(step)
    return f"{name_in_run(run, step)}: {step.error}" + (f"\nThat was in {where}." if where else "")


def pass_around(step: Step) -> str:
    """Describe the pass of the nearest loop around the step, or return an empty text if there is none."""
    while step.parent and step.parent.kind != Step.Kind.LOOP:
        step = step.parent
    return f"pass {step.pass_number} of the loop {step.parent.code}" if step.parent else ""


def waiting_for(run: Run) -> str:
    """Explain why an active run is waiting, or return an empty text."""
    if not run.is_active:
        return ""
    if run.state == Run.State.QUEUED and (others := awaited(run)):
        names = [
            f"run {other.pk} of {code} ({other.state})" if other else f"a run of {code} for {run.business_date}"
            for code, other in others
        ]
        return f"Waits for {', '.join(names)} to succeed."
    if turn := Turn.objects.filter(run_id=run.pk, granted=False).first():
        return describe_wait(turn)
    if run.steps.filter(code="", kind=Step.Kind.GATE, state=Step.State.OPEN).exists():
        return "Waits to try the delivery of a file again."
    alive = set(live_leases().values_list("role", flat=True))
    if Lease.Role.DEFAULT not in alive:
        return "Waits for a worker: none is alive."
    if Lease.Role.DISTRIBUTED not in alive and run.steps.filter(distributed=True, state=Step.State.READY).exists():
        return "Waits for a distributed worker: none is alive. Start one with `tierflow worker --distributed`."
    return waiting_for_process(run)


def waiting_for_process(run: Run) -> str:
    """Explain a wait for a worker process, without naming the work of other workspaces."""
    if not (ready := run.steps.filter(state=Step.State.READY).only("distributed").first()):
        return ""
    running = Step.objects.filter(state=Step.State.RUNNING, distributed=ready.distributed)
    workspaces = list(running.values_list("run__workspace", flat=True))
    processes = live_leases().filter(role=Lease.Role.DISTRIBUTED if ready.distributed else Lease.Role.DEFAULT).count()
    if len(workspaces) < processes:
        return "Waits for a worker process to take it." if run.state == Run.State.QUEUED else ""
    own = workspaces.count(run.workspace_id)
    return f"Waits for a free worker process: this workspace is using {own}, and others {len(workspaces) - own}."


def progress_of(run: Run) -> dict[str, int]:
    counts: dict[str, int] = defaultdict(int)
    for state, count in latest_attempts(run).values_list("state").annotate(Count("id")):
        counts[shown_state(state, state != Step.State.READY)] += count
    return dict(counts)


def run_report(reader: User, run: Run) -> dict[str, Any]:
    """Return the whole run, as `--json` prints it."""
    steps = list(Step.objects.filter(run=run, superseded=False).exclude(kind=Step.Kind.GATE).order_by("id"))
    shown = [step for step in in_run_order(steps) if step.kind in SHOWN_KINDS]
    activities = activity_entries(reader, run, shown, passes_of(steps))
    files = file_entries(run, visible_files(reader, run))
    for delivery in (each for file in files for each in file["deliveries"] if each["delivered"]):
        delivery["delivered"] = delivery["delivered"].isoformat(timespec="microseconds")
    return {**run_heading(reader, run), "activities": activities + never_laid_out(run, steps), "files": files}


def in_run_order(steps: Sequence[Step]) -> list[Step]:
    """Sort steps as the plan has them, with the steps of a call or a loop in its place. Parents must come first."""
    paths: dict[int | None, tuple[tuple[int, ...], ...]] = defaultdict(tuple)
    for step in steps:
        paths[step.pk] = (*paths[step.parent_id], (step.pass_number, step.position, step.pk))
    return sorted(steps, key=lambda step: paths[step.pk])


def run_heading(reader: User, run: Run) -> dict[str, Any]:
    return {
        "id": run.pk,
        "state": run.state,
        "has_warnings": run.has_warnings,
        "error": error_of(reader, run),
        "workspace": run.workspace.code,
        "dtp": next(iter(run.snapshots)),
        "environment": run.environment,
        "business_date": run.business_date.isoformat(),
        "waiting": waiting_for(run) or None,
    }


def passes_of(steps: Sequence[Step]) -> dict[int, int]:
    """Map each step's id to the pass of the nearest loop around it. The steps must include their ancestors."""
    by_id, passes = {step.pk: step for step in steps}, {}
    for step in steps:
        inner = step
        while (outer := by_id.get(inner.parent_id or 0)) and outer.kind != Step.Kind.LOOP:
            inner = outer
        if outer:
            passes[step.pk] = inner.pass_number
    return passes


def activity_entries(reader: User, run: Run, steps: Sequence[Step], passes: dict[int, int]) -> list[dict[str, Any]]:
    hidden = redact(reader, run, steps)
    logs: dict[int, list[str]] = defaultdict(list)
    chunks = LogChunk.objects.filter(step__in=[step.pk for step in steps if step.pk not in hidden and step.started_at])
    for step_id, text in chunks.order_by("id").values_list("step_id", "text"):
        logs[step_id].append(text)
    return [entry_of(step, passes.get(step.pk), "".join(logs.get(step.pk, ()))) for step in steps]


def entry_of(step: Step, pass_number: int | None = None, log: str = "") -> dict[str, Any]:
    record = step.record or {}
    return {
        "dtp": step.dtp,
        "code": step.code,
        "pass": pass_number,
        "state": shown_state(step.state, step.started_at is not None),
        "started": step.started_at and step.started_at.isoformat(timespec="microseconds"),
        "finished": step.finished_at and step.finished_at.isoformat(timespec="microseconds"),
        "parameters": record.get("parameters", {}),
        "outputs": record.get("outputs", {}),
        "log": log,
        "error": step.error or None,
        "reused": step.reused_run,
        "attempt": step.attempt,
        "rows": record.get("rows", {}),
        "versions": record.get("versions", {}),
        "uploads": record.get("uploads", {}),
        "variables": record.get("variables", []),
        "code_as_run": record.get("code", {}),
        "warnings": record.get("warnings", []),
        "failed_checks": record.get("failed_checks", []),
    }


def never_laid_out(run: Run, steps: Sequence[Step]) -> list[dict[str, Any]]:
    """Return entries for the activities that have no steps yet, because their run or loop has not begun."""
    not_begun = [
        step
        for step in steps
        if step.kind in (Step.Kind.ROOT, Step.Kind.LOOP) and not step.passes and step.state not in Step.DONE
    ]
    snapshots = snapshots_by_code(run.snapshots) if not_begun else {}
    own = next(iter(run.snapshots))
    return [
        entry_of(
            Step(
                dtp=step.dtp,
                code=code,
                state="waiting" if step.state in Step.UNFINISHED else "not_run",
                error="",
                attempt=1,
            )
        )
        for step in not_begun
        if step.dtp in snapshots
        for code, activity in snapshots[step.dtp].summary["activities"].items()
        if (not step.code or activity.get("loop") == step.code)
        and (step.dtp != own or not run.only or code in run.only)
    ]
