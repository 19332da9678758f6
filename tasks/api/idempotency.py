"""Starting something once, however often the request is sent."""

import hashlib
import json
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated

from django.db import transaction
from django.utils import timezone
from ninja.params import Header

from tasks.api.auth import Request
from tasks.api.errors import Rejection
from tasks.models import IdempotencyKey
from workspaces.errors import Forbidden
from workspaces.spec import Spec

KEY_LIFETIME = timedelta(days=7)
Key = Annotated[
    str | None,
    Header(
        None,
        alias="Idempotency-Key",
        pattern=r"^[!-~]{1,255}$",
        description="Up to 255 ASCII characters, with no space. A repeat returns 200 with what the first one started.",
    ),
]


def start_once(request: Request, key: str | None, body: Spec, start: Callable[[], int]) -> tuple[int, int]:
    """Call `start` at most once for a key, and return the HTTP status and the id. A refusal leaves the key unused."""
    if key is None:
        return 201, start()
    fingerprint = hashlib.sha256(json.dumps([request.path, body.document()], sort_keys=True).encode()).hexdigest()
    IdempotencyKey.objects.filter(created_at__lt=timezone.now() - KEY_LIFETIME).delete()
    with transaction.atomic():
        # A concurrent repeat waits at the unique index until this transaction has ended.
        row, is_new = IdempotencyKey.objects.get_or_create({"fingerprint": fingerprint}, user=request.auth, key=key)
        if row.fingerprint != fingerprint:
            raise Rejection(409, f"You have used the idempotency key {key} for another request. Choose a new key.")
        try:
            if row.made is None:
                row.made = start()
                row.save(update_fields=["made"])
            return 201 if is_new else 200, row.made
        except Forbidden as forbidden:
            # Commit the transaction, because it holds the refusal's entry in the audit log.
            row.delete()
            refusal = forbidden
    raise refusal
