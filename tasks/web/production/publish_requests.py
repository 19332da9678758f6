"""The pages for asking an admin to publish, and the requests' section of the inbox."""

from collections.abc import Callable

from django import forms
from django.http import HttpResponse

from tasks.models import Dtp, PublishRequest, Version
from tasks.production import publish_requests
from tasks.production.earlier_versions import earlier_release
from tasks.production.publish_requests import MAX_NOTE
from tasks.production.publishing import next_release, require_dev_prod
from tasks.production.releases import Release
from variables.web.inbox import SECTIONS, Section
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import ask, go, posted, refusals_in


class AskForm(forms.Form):
    note = forms.CharField(required=False, max_length=MAX_NOTE, help_text="What is new, and why.")
    with_callers = forms.BooleanField(required=False, label="Ask to publish its callers too")


class DeclineForm(forms.Form):
    comment = forms.CharField(required=False, max_length=MAX_NOTE)


@needs(Action.EDIT, Dtp)
def ask_to_publish(request: Request, dtp: Dtp) -> HttpResponse:
    return ask_for(request, f"Ask an admin to publish {dtp}", lambda: next_release(dtp))


@needs(Action.EDIT, Version)
def ask_to_go_back(request: Request, version: Version) -> HttpResponse:
    return ask_for(
        request, f"Ask an admin to go back to version {version}", lambda: earlier_release(version.dtp, version)
    )


def ask_for(request: Request, title: str, prepare: Callable[[], Release]) -> HttpResponse:
    require_dev_prod(request.workspace)
    form, release = AskForm(posted(request)), prepare()
    if not release.callers:
        del form.fields["with_callers"]
    if form.is_valid():
        with refusals_in(form):
            asked = publish_requests.ask_to_publish(request.user, release, **form.cleaned_data)
            return go(request, publish_requests.review_path(asked), message="The request is in the admins' inbox.")
    return ask(request, form, title, "Send request")


@needs(Action.EDIT, PublishRequest)
def decline_request(request: Request, asked: PublishRequest) -> HttpResponse:
    form, verb = DeclineForm(posted(request)), "Withdraw" if asked.requester_id == request.user.pk else "Reject"
    if form.is_valid():
        with refusals_in(form):
            done = publish_requests.decline(request.user, asked, form.cleaned_data["comment"])
            return go(request, "version_list", asked.dtp_id, message=done)
    return ask(request, form, f"{verb} the request to {asked}?", verb, danger=True)


SECTIONS.append(
    Section(
        "tasks/production/inbox.html",
        lambda user: publish_requests.inbox(user).select_related("dtp__workspace", "requester", "version"),
    )
)
