"""The Plan page: which activities run together, and what each one waits for and why."""

from functools import lru_cache
from typing import Any

from django.http import HttpResponse

from tasks.models import Dtp
from tasks.planning.data_flow import OrderNotSet
from tasks.runs.todays_plan import PlanInputs, plan_from, todays_inputs
from tasks.web.workbench.listing import lines_of
from tasks.web.workbench.order import order_question
from tasks.web.workbench.plan_diagram import ShownNode, diagram_of, nodes_of
from workspaces.errors import Refusal
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import page_of, show


@needs(Action.VIEW, Dtp)
def show_plan(request: Request, dtp: Dtp) -> HttpResponse:
    """Show the DTP's plan. With `?loop=`, show one pass of that activity loop."""
    context: dict[str, Any] = {"dtp": dtp, "loop": request.GET.get("loop", "")}
    try:
        steps = _steps(todays_inputs(dtp, request.environment), context["loop"])
    except OrderNotSet as refusal:
        return show(request, "tasks/workbench/plan.html", context | order_question(request, refusal))
    except Refusal as refusal:
        return show(request, "tasks/workbench/plan.html", context | {"problem": refusal})
    text, ids = request.GET.get("q", "").strip().casefold(), {line.code: line.pk for line in lines_of(dtp)}
    page = page_of(request, [step for step in steps if text in f"{step.name}\n{step.why}".casefold()])
    rows = [(step, ids.get(step.code)) for step in page]
    context |= {"diagram": diagram_of(steps, ids), "page": page, "rows": rows}
    return show(request, "tasks/workbench/plan.html", context)


@lru_cache(maxsize=16)
def _steps(inputs: PlanInputs, loop: str) -> list[ShownNode]:
    plan = plan_from(inputs)
    if not loop:
        return nodes_of(plan, plan.root)
    for node in plan.root.nodes:
        if node.kind == "loop" and node.code == loop:
            return nodes_of(plan, plan.blocks[node.block or 0])
    raise Refusal(f"No activity belongs to a loop {loop}.")
