"""Resuming a run, and rerunning it from a chosen step."""

from collections.abc import Sequence

from django.utils import timezone

from tasks.definition.freezing import snapshots_by_code, snapshots_to_run
from tasks.models import Dtp, Run, RunPlan, Step
from tasks.planning.plan import Block, Plan
from tasks.runs.context import RunContext
from tasks.runs.permissions import require_run_globals
from tasks.runs.plan_cache import PLAN
from tasks.runs.report import SHOWN_KINDS
from tasks.runs.staleness import changed_inputs, refuse_if_stale, remaining
from tasks.state.admission import replace_code
from tasks.state.locks import changing_run
from tasks.state.runs import queue_again
from tasks.state.steps import rewind_parent, supersede
from workspaces import audit
from workspaces.errors import NotFound, Refusal
from workspaces.models import AuditEvent, User
from workspaces.permissions import Action, require
from workspaces.utilities.prepared import fetch


def resume(
    actor: User, run: Run, current: bool = False, rerun_from: Sequence[Step] = (), keep_results: bool = False
) -> Run:
    """Run the steps that have not succeeded, with the original code and globals or, with `current`, today's.

    The steps in `rerun_from` run again, with all that depend on them, and reuse nothing. Unless `keep_results` is set,
    raise StaleResults if an input of any other finished step has changed.
    """
    require(actor, Action.RUN, run)
    refusals = audit.recording_refusals(actor, "run.refuse", f"run {run.pk} of {run.dtp}", run.workspace)
    with refusals, changing_run(run.pk):
        # The row lock prevents deletion. Active runs are not locked, as a locked held run would be skipped when the run
        # before it ends.
        same = Run.objects.filter(pk=run.pk).select_related("workspace", "dtp")
        ended = same.exclude(state__in=Run.ACTIVE).select_for_update(no_key=True, of=["self"])
        if not (found := ended.first() or same.first()):
            raise NotFound(f"Run {run.pk} has been deleted.")
        refuse_unless_resumable(run := found, rerun_from)
        # Whoever resumes a person's run is the one who starts it now.
        run.started_by = actor
        run.force |= bool(rerun_from)
        if current:
            before = run.snapshots
            take_todays_code(run)
            refuse_if_renamed(run, before)
        require_run_globals(run, snapshots_by_code(run.snapshots))
        root = run.steps.get(code="", parent=None)
        if keep_results:
            run.results_kept_at = fetch("select clock_timestamp()")[0][0]
        if root.passes:
            kept = {name: each["text"] for name, each in (root.variables or {}).get("parameters", {}).items()}
            as_it_ran = PLAN.validate_json(run.plan.document)
            plan = RunContext(run).make_plan(kept) if current else as_it_ran
            if rerun_from:
                undo_from_each(run, rerun_from, as_it_ran, plan)
            if not current:
                refuse_old_codes(run, plan, root)
            refuse_if_stale(run, as_it_ran, plan)
            RunPlan.objects.filter(run=run).update(document=PLAN.dump_json(plan).decode())
        else:
            RunPlan.objects.filter(run=run).delete()
            if current:
                # Plan now, so that the user gets an error at once instead of a failed run.
                RunContext(run).make_plan()
        choices = [f"from {step}" for step in rerun_from] + ["with today's code"] * current
        detail = ", ".join(choices + ["keeping results whose inputs may have changed"] * keep_results)
        audit.record(actor, "run.resume", f"run {run.pk} of {run.dtp}", run.workspace, detail)
        if current and run.backfill_id:
            update_later_dates(run, run.pk + 1)
        queue_again(run, has_begun=bool(root.passes))
    return run


def refuse_unless_resumable(run: Run, rerun_from: Sequence[Step]) -> None:
    if run.is_active:
        raise Refusal(f"Run {run.pk} is still {run.state}. Wait for it to end, or cancel it.")
    if run.is_debug:
        raise Refusal(f"Run {run.pk} is a debug run. Start a new one instead.")
    if not rerun_from and run.state == Run.State.SUCCEEDED:
        raise Refusal(f"Run {run.pk} has succeeded, so there is nothing to resume.")
    ids = {step.pk for step in rerun_from}
    if ids and run.steps.filter(pk__in=ids, superseded=False).exclude(code="").count() < len(ids):
        raise Refusal(f"That is not the latest attempt of an activity in run {run.pk}.")


def take_todays_code(run: Run) -> None:
    run.snapshots = {code: snapshot.pk for code, snapshot in snapshots_to_run(run.dtp, run.environment).items()}
    run.version = run.dtp.live_version.number if run.version and run.dtp.live_version else None
    run.frozen_at, run.calendar_id = timezone.now(), run.workspace.calendar_id


def update_later_dates(run: Run, first_id: int) -> None:
    """Give the backfill's pending runs this run's code, so that they do not repeat the failure."""
    later = Run.objects.filter(backfill=run.backfill_id, dtp=run.dtp, pk__gte=first_id)
    replace_code(
        later,
        snapshots=run.snapshots,
        version=run.version,
        frozen_at=run.frozen_at,
        calendar=run.calendar_id,
        started_by=run.started_by,
    )


def refuse_if_renamed(run: Run, before: dict[str, int]) -> None:
    """Raise if a finished activity may have been renamed or moved to another loop.

    Steps are matched with the current activities by code and loop, so such an activity would write its rows again.
    """
    old, new = (
        {code: each.summary["activities"] for code, each in snapshots_by_code(ids).items()}
        for ids in (before, run.snapshots)
    )
    done = run.steps.filter(kind__in=SHOWN_KINDS, state=Step.State.SUCCEEDED, superseded=False)
    for former in Dtp.objects.filter(workspace=run.workspace_id, code__in=new).values_list("former_codes", flat=True):
        for code in sorted(old.keys() & former.keys() - new.keys()):
            raise Refusal(
                f"The DTP {code} has been renamed since run {run.pk}, so its activities could run twice. "
                "Resume the run as it ran, or start a new one."
            )
    for dtp, code in done.values_list("dtp", "code").distinct():
        was, now = old.get(dtp, {}), new.get(dtp, {})
        if code in was and (now[code].get("loop") != was[code].get("loop") if code in now else now.keys() - was.keys()):
            raise Refusal(
                f"{code} succeeded in run {run.pk}, and today's {dtp} may have it under another code or loop, so it "
                "could run twice. Resume the run as it ran, or start a new one."
            )


def refuse_old_codes(run: Run, plan: Plan, root: Step) -> None:
    """Raise if the rest of the run names a dataset that has been renamed. Another one may have that code by now."""
    schema, since = run.workspace.schema(run.environment), max(run.frozen_at, run.started_at or run.frozen_at)
    events = AuditEvent.objects.filter(workspace=run.workspace.code, action="dataset.rename", at__gt=since)
    for event in events.filter(subject__startswith=f"{schema}.").order_by("pk"):
        used = (each for node in remaining(plan, plan.root, root) for each in (*node.reads, *node.writes))
        if any((each.space, each.name) == (schema, event.detail) for each in used):
            raise Refusal(
                f"The rest of run {run.pk} uses {event.detail}, which has been renamed to "
                f"{event.subject.partition('.')[2]} since. Resume it with today's code, or start a new run."
            )


def undo_from_each(run: Run, steps: Sequence[Step], as_it_ran: Plan, plan: Plan) -> None:
    """Undo the steps, and other instances of the same activities whose inputs have changed.

    A DTP that is called twice has two instances of each activity.
    """
    chosen = {(step.dtp, step.kind, step.code) for step in steps}
    while steps:
        for step in steps:
            if run.steps.filter(pk=step.pk, superseded=False).exists():
                undo_from(plan, step)
        steps = [step for step in changed_inputs(run, as_it_ran, plan) if (step.dtp, step.kind, step.code) in chosen]


def undo_from(plan: Plan, step: Step) -> None:
    """Turn the step and all that follows from it into history, and reopen the calls and loops around it."""
    chain = [step]
    while chain[0].parent and chain[0].parent.parent_id:
        chain.insert(0, chain[0].parent)
    block: Block | None = plan.root
    for link in chain:
        positions = {(str(node.kind), node.code): index for index, node in enumerate(block.nodes)} if block else {}
        if block is None or (position := positions.get((link.kind, link.code))) is None:
            raise Refusal(f"Today's definition no longer has {link.code}. Rerun it as it ran, or start a new run.")
        following = {(block.nodes[index].kind, block.nodes[index].code) for index in block.following(position)}
        siblings = Step.objects.filter(parent=link.parent_id, pass_number__gte=link.pass_number, superseded=False)
        undone = [
            pk
            for pk, kind, code, number in siblings.values_list("pk", "kind", "code", "pass_number")
            if (kind, code) in following or number > link.pass_number or pk == step.pk
        ]
        supersede(step.run_id, undone)
        rewind_parent(link)
        inner = block.nodes[position].block
        block = None if inner is None else plan.blocks[inner]
