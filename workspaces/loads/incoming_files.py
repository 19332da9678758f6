"""Files that were sent from the browser. They are kept while their sender reviews how they will be read."""

from datetime import datetime, timedelta
from typing import IO

from django.db import transaction

from workspaces.files.storage import store
from workspaces.models import Arrival, StoredFile, User, Workspace

KEPT_FOR = timedelta(days=1)
MAX_WAITING = 10


@transaction.atomic
def receive(
    user: User, workspace: Workspace, environment: str, file: IO[bytes], name: str, size: int, choices: dict[str, str]
) -> Arrival:
    """Store a file for review, and discard the oldest ones if the user has too many waiting."""
    surplus = Arrival.objects.filter(user=user, state=Arrival.State.REVIEW).order_by("-id")[MAX_WAITING - 1 :]
    for arrival in surplus:
        discard(arrival)
    stored = store(workspace, file, name, size)
    return Arrival.objects.create(
        user=user, workspace=workspace, environment=environment, file=stored, file_name=name, choices=choices
    )


@transaction.atomic
def discard(arrival: Arrival) -> None:
    StoredFile.objects.filter(pk=arrival.file_id or 0).delete()
    Arrival.objects.filter(pk=arrival.pk).delete()


def discard_old(now: datetime) -> None:
    for arrival in Arrival.objects.filter(created_at__lt=now - KEPT_FOR):
        discard(arrival)
