"""The first step of a load or an upload: sending the file."""

from pathlib import PurePath

from django.http import HttpResponse

from workspaces.loads.incoming_files import receive
from workspaces.models import Workspace
from workspaces.permissions import Action, action_to_change, require
from workspaces.web.access import Request, needs
from workspaces.web.files.forms import FileForm
from workspaces.web.responses import go, posted, refusals_in, show


@needs(Action.WRITE, Workspace)
def send_for_dataset(request: Request, workspace: Workspace) -> HttpResponse:
    if not workspace.datasets.permitted(request.user, Action.WRITE).filter(environment=request.environment).exists():
        require(request.user, action_to_change(workspace, request.environment), workspace)
    return _send(request, request.environment, "dataset", "dataset_load_review")


@needs(Action.EDIT, Workspace)
def send_for_upload(request: Request, workspace: Workspace) -> HttpResponse:
    return _send(request, "", "name", "upload_review")


def _send(request: Request, environment: str, target_field: str, next_page: str) -> HttpResponse:
    from workspaces.files.parsing.header_names import plain_names

    form, target = FileForm(posted(request), request.FILES or None), request.GET.get(target_field, "")
    if form.is_valid():
        with refusals_in(form, "file"):
            file = form.cleaned_data["file"]
            choices = {target_field: target or plain_names([PurePath(file.name.removesuffix(".gz")).stem])[0]}
            arrival = receive(request.user, request.workspace, environment, file, file.name, file.size, choices)
            return go(request, next_page, arrival.pk)
    return show(
        request, "files/send.html", {"form": form, "target": target, "is_load": bool(environment)}, partial="form"
    )
