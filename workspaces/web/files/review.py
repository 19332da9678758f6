"""The second step of a load or an upload: reviewing how the file is read, and then following the progress."""

from django.http import HttpResponse
from django.views.decorators.http import require_POST

from workspaces import jobs
from workspaces.errors import Forbidden
from workspaces.loads import incoming_files
from workspaces.models import Arrival
from workspaces.permissions import Action
from workspaces.spec import COLUMN_TYPES
from workspaces.web.access import Request, needs
from workspaces.web.files.forms import TYPE_PREFIX, LoadForm, UploadForm
from workspaces.web.responses import go, show


@needs(Action.WRITE, Arrival)
def review_file(request: Request, arrival: Arrival) -> HttpResponse:
    _require_sender(request, arrival)
    jobs.recover_if_interrupted(arrival)
    if arrival.state != Arrival.State.REVIEW or not arrival.file:
        return _show_job(request, arrival)
    from workspaces.web.files.import_preview import ImportPreview

    choices = arrival.choices
    if request.method == "POST":
        choices = {key: value for key, value in request.POST.dict().items() if key != "csrfmiddlewaretoken"}
    action = choices.pop("action", "")
    if offered := choices.pop("offered_type", ""):
        column, _, column_type = offered.rpartition("=")
        choices[TYPE_PREFIX + column] = column_type
    view = ImportPreview(arrival, (LoadForm if arrival.environment else UploadForm)(choices))
    if request.method == "POST":
        arrival.message = ""
        Arrival.objects.filter(pk=arrival.pk, state=Arrival.State.REVIEW).update(choices=choices, message="")
    # The button says whether it creates or fills a dataset, and must not do the other.
    if action == view.action and view.form.is_valid():
        view.start_job()
        return go(request, request.path)
    view.read_sample(arrival.file)
    context = {"arrival": arrival, "view": view, "types": COLUMN_TYPES}
    return show(request, "files/review.html", context, partial="body")


@needs(Action.WRITE, Arrival)
@require_POST
def cancel_work(request: Request, arrival: Arrival) -> HttpResponse:
    _require_sender(request, arrival)
    if arrival.is_busy:
        jobs.cancel(arrival)
        return go(request, "dataset_load_review" if arrival.environment else "upload_review", arrival.pk)
    incoming_files.discard(arrival)
    return go(request, "dataset_list" if arrival.environment else "upload_list", arrival.workspace.code)


def _require_sender(request: Request, arrival: Arrival) -> None:
    if arrival.user_id != request.user.pk:
        raise Forbidden("This file was sent by someone else. Only they can continue with it.")


def _show_job(request: Request, arrival: Arrival) -> HttpResponse:
    workspace, choices = arrival.workspace, arrival.choices
    context = {
        "arrival": arrival,
        "dataset": workspace.datasets.filter(
            environment=arrival.environment, code=choices.get("dataset", "").strip()
        ).first(),
        "upload": workspace.uploads.filter(name=choices.get("name", "").strip()).first(),
    }
    return show(request, "files/review.html", context, partial="body")
