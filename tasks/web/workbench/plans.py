"""The plan: what runs together, and for whom and over which resource each activity waits."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.db.models import Max
from django.http import HttpResponse

from tasks.execution.context import RunContext, definition_of
from tasks.models import Dtp
from tasks.planning.foresight import Surroundings
from tasks.planning.plan import Plan
from tasks.planning.planner import make_plan
from tasks.runs.launching import Launch, draft_run
from tasks.web.workbench.listing import lines_of
from tasks.web.workbench.picture import ShownNode, nodes_of, picture_of
from variables.models import GlobalValue
from workspaces.errors import Refusal
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import page_of, show


@dataclass(frozen=True)
class Question:
    """Two are the same while all that shapes a plan is the same."""

    key: tuple[Any, ...]
    snapshots: dict[str, int] = field(compare=False)
    surroundings: Surroundings = field(compare=False)


@needs(Action.VIEW, Dtp)
def show_plan(request: Request, dtp: Dtp) -> HttpResponse:
    """`?loop=` looks inside an activity loop."""
    context: dict[str, Any] = {"dtp": dtp, "loop": request.GET.get("loop", "")}
    try:
        steps = _steps(question_for(request, dtp), context["loop"])
    except Refusal as refusal:
        return show(request, "tasks/workbench/plan.html", context | {"problem": refusal})
    text, ids = request.GET.get("q", "").strip().casefold(), {line.code: line.pk for line in lines_of(dtp)}
    page = page_of(request, [step for step in steps if text in f"{step.name}\n{step.why}".casefold()])
    rows = [(step, ids.get(step.code)) for step in page]
    context |= {"picture": picture_of(steps, ids), "page": page, "rows": rows}
    return show(request, "tasks/workbench/plan.html", context)


def question_for(request: Request, dtp: Dtp) -> Question:
    run = draft_run(request.user, dtp, Launch(request.environment))[0]
    around = RunContext(run).surroundings
    newest_value = GlobalValue.objects.aggregate(newest=Max("pk"))["newest"]
    key = (*run.snapshots.values(), *around.schemas.items(), around.changing, run.business_date, newest_value)
    return Question(key, run.snapshots, around)


@lru_cache(maxsize=16)
def _plan(question: Question) -> Plan:
    dtps = {code: definition_of(snapshot).frozen for code, snapshot in question.snapshots.items()}
    return make_plan(dtps, next(iter(dtps)), question.surroundings)


@lru_cache(maxsize=16)
def _steps(question: Question, loop: str) -> list[ShownNode]:
    plan = _plan(question)
    if not loop:
        return nodes_of(plan, plan.root)
    for node in plan.root.nodes:
        if node.kind == "loop" and node.code == loop:
            return nodes_of(plan, plan.blocks[node.block or 0])
    raise Refusal(f"No activity belongs to a loop {loop}.")
