"""Personal tokens for the API."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from workspaces import audit
from workspaces.errors import Refusal
from workspaces.models import Token, User

PREFIX = "tierflow_"
MAX_DAYS = 365
MAX_TOKENS = 50
LAST_USED_INTERVAL = timedelta(minutes=1)


def digest_of(key: str) -> str:
    """Return the hash to store for a key. A key has 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(key.encode()).hexdigest()


@transaction.atomic
def create_token(actor: User, name: str, days: int) -> str:
    """Create a token and return its key. The key is not stored, so it cannot be shown again."""
    if not 1 <= days <= MAX_DAYS:
        raise Refusal(f"A token must be valid for 1 to {MAX_DAYS} days.")
    tokens = User.objects.select_for_update(no_key=True).get(pk=actor.pk).tokens
    if tokens.filter(name=name).exists():
        raise Refusal(f"You have a token {name} already. Choose another name, or revoke that one.")
    if tokens.count() >= MAX_TOKENS:
        raise Refusal(f"A user can have at most {MAX_TOKENS} tokens. Revoke one first.")
    key = PREFIX + secrets.token_urlsafe(32)
    token = tokens.create(name=name, digest=digest_of(key), expires_at=timezone.now() + timedelta(days=days))
    audit.record(actor, "token.create", token, detail=f"until {token.expires_at:%Y-%m-%d}")
    return key


@transaction.atomic
def revoke_token(actor: User, token: Token) -> None:
    audit.record(actor, "token.revoke", token, detail=f"of {token.user}")
    token.delete()


def use_token(key: str) -> Token | None:
    """Return the valid token with this key, if there is one, and record that it was used."""
    now = timezone.now()
    valid = Token.objects.filter(digest=digest_of(key), expires_at__gt=now, user__is_active=True)
    token = valid.select_related("user").first()
    # Record the use only at intervals, or every API request would write to the database.
    if token and (token.last_used_at is None or now - token.last_used_at > LAST_USED_INTERVAL):
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token
