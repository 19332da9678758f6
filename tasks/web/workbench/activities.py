from django.http import HttpResponse

from tasks.models import Activity, Dtp
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import show


@needs(Action.VIEW, Dtp)
def show_dtp(request: Request, dtp: Dtp) -> HttpResponse:
    return show(request, "tasks/dtp_base.html", {"dtp": dtp})


@needs(Action.VIEW, Activity)
def edit_activity(request: Request, activity: Activity) -> HttpResponse:
    return show(request, "tasks/dtp_base.html", {"dtp": activity.dtp})
