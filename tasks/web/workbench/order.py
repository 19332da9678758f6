"""Ask for a DTP's Order when the alphabetical order of its activity codes would decide a result."""

from typing import Any

from django.http import HttpResponse
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from tasks.definition import dtps
from tasks.models import Dtp
from tasks.planning.data_flow import OrderNotSet
from tasks.runs.todays_plan import plan_from, todays_inputs
from workspaces.errors import Refusal
from workspaces.permissions import Action, may
from workspaces.web.access import Request, needs
from workspaces.web.responses import show

ORDERS = {"code": "By code", "data_flow": "By data flow"}
TEMPLATE = "tasks/workbench/order.html"


@needs(Action.VIEW, Dtp)
def ask_for_order(request: Request, dtp: Dtp) -> HttpResponse:
    """Render the choice of Order if one is needed. Pages load this separately, because it requires a plan."""
    try:
        plan_from(todays_inputs(dtp, dtp.workspace.editing_environment))
    except OrderNotSet as refusal:
        return show(request, TEMPLATE, order_question(request, refusal))
    except Refusal:
        pass
    return HttpResponse()


def order_question(request: Request, refusal: OrderNotSet) -> dict[str, Any]:
    """Return the question's context. The DTP that needs an Order may be one that the page's DTP calls."""
    unordered = request.workspace.dtps.filter(code=refusal.found.dtp).first()
    return {
        "found": refusal.found,
        "unordered": unordered if unordered and may(request.user, Action.EDIT, unordered) else None,
    }


@needs(Action.EDIT, Dtp)
@require_POST
def set_order(request: Request, dtp: Dtp) -> HttpResponse:
    order = request.POST.get("order", "")
    dtps.save_dtp(request.user, dtp, dtp.document | {"order": order}, dtp.revision)
    response = show(request, TEMPLATE, {"dtp": dtp, "chosen": ORDERS[order].lower()})
    return trigger_client_event(response, "dtp-changed", after="swap")
