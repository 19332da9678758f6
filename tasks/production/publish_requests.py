"""Asking an admin to publish a DTP or to go back to a version. Only open requests are stored."""

from django.db import transaction
from django.db.models import QuerySet

from tasks.definition.editing import editing
from tasks.models import Dtp, PublishRequest, Version
from tasks.production.authors import authors_of
from tasks.production.releases import Release
from workspaces import audit
from workspaces.accounts.notifications import notify
from workspaces.accounts.role_holders import active_people, members
from workspaces.errors import NotFound, Refusal
from workspaces.models import User
from workspaces.permissions import Action, require

MAX_NOTE = 500


def check_note(note: str) -> None:
    if len(note) > MAX_NOTE or not note.isprintable():
        raise Refusal(f"The note is one line of at most {MAX_NOTE} characters.")


def ask_to_publish(actor: User, release: Release, note: str = "", with_callers: bool = False) -> PublishRequest:
    """Put the release into the inbox of the admins who may publish it. This replaces the DTP's open request."""
    dtp, workspace = release.dtp, release.dtp.workspace
    require(actor, Action.EDIT, dtp)
    check_note(note)
    if release.is_live and not release.callers:
        raise Refusal(f"Nothing is new: production runs this as version {dtp.live_version} of {dtp}.")
    if release.problems:
        raise Refusal(f"{dtp} cannot go to production. {' '.join(release.problems)}")
    # If only the callers would change, the request can only be for them.
    with_callers = bool(release.callers) and (with_callers or release.is_live)
    authors = sorted(authors_of(release, with_callers)) if workspace.four_eyes else []
    others = {actor.username, *authors}
    reviewers = list(members([workspace], Action.ADMINISTER).exclude(username__in=others))
    reviewers = reviewers or list(active_people().filter(is_superuser=True).exclude(username__in=others))
    if not reviewers:
        raise Refusal(
            f"There is nobody to ask: {workspace} has no other admin who wrote none of these changes. "
            "Make someone else an admin first."
        )
    with editing(workspace):
        PublishRequest.objects.filter(dtp=dtp).delete()
        request = PublishRequest.objects.create(
            dtp=dtp,
            version=release.restored,
            requester=actor,
            note=note,
            changes=release.summary,
            with_callers=with_callers,
            authors=authors,
            fingerprint=release.fingerprint,
        )
        audit.record(actor, "dtp.request_publish", dtp, workspace, f"{request}. {note}".strip())
        notify(reviewers, f"{actor} asks you to {request} in {workspace}. {note}".strip(), review_path(request))
    return request


def review_path(request: PublishRequest) -> str:
    """Return the page on which the request is reviewed. Commands do not load the URL patterns, which is slow."""
    return f"/versions/{request.version_id}/go-back/" if request.version_id else f"/dtps/{request.dtp_id}/publish/"


def inbox(user: User) -> QuerySet[PublishRequest]:
    """Return the open requests that the user can decide."""
    requests = PublishRequest.objects.permitted(user, Action.ADMINISTER).exclude(requester=user)
    return requests.exclude(authors__contains=[user.username], dtp__workspace__four_eyes=True)


def open_request(dtp: Dtp, version: Version | None) -> PublishRequest | None:
    """Return the open request to go back to this version or, with no version, to publish."""
    return PublishRequest.objects.select_related("requester", "dtp", "version").filter(dtp=dtp, version=version).first()


def request_of(dtp: Dtp) -> PublishRequest:
    if request := PublishRequest.objects.filter(dtp=dtp).first():
        return request
    raise NotFound(f"There is no open request to publish {dtp}.")


@transaction.atomic
def decline(actor: User, request: PublishRequest, comment: str = "") -> str:
    """Withdraw one's own request, or reject another person's as an admin. Return a sentence that says which."""
    is_own = request.requester_id == actor.pk
    require(actor, Action.VIEW if is_own else Action.ADMINISTER, request)
    check_note(comment)
    if not PublishRequest.objects.filter(pk=request.pk).delete()[0]:
        raise NotFound(f"The request to {request} has been decided or replaced meanwhile.")
    action = "dtp.withdraw_request" if is_own else "dtp.reject_request"
    audit.record(actor, action, request.dtp, request.dtp.workspace, f"{request}. {comment}".strip())
    if not is_own:
        text = f"{actor} rejected your request to {request}. {comment}"
        notify([request.requester], text.strip(), review_path(request))
    return f"{'Withdrew' if is_own else 'Rejected'} the request to {request}."


def fulfil(actor: User, release: Release) -> None:
    """Close the request that the release has answered, and tell the requester."""
    if request := open_request(release.dtp, release.restored):
        if request.requester_id != actor.pk:
            path = f"/dtps/{request.dtp_id}/versions/"
            notify([request.requester], f"{actor} approved your request to {request}.", path)
        request.delete()
