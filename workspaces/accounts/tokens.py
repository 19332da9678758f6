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
USE_NOTED_EVERY = timedelta(minutes=1)


def digest_of(key: str) -> str:
    """A key is 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(key.encode()).hexdigest()


@transaction.atomic
def create_token(actor: User, name: str, days: int) -> str:
    """Returns the key, which nobody can read again."""
    if not 1 <= days <= MAX_DAYS:
        raise Refusal(f"A token lasts from 1 to {MAX_DAYS} days.")
    tokens = User.objects.select_for_update(no_key=True).get(pk=actor.pk).tokens
    if tokens.filter(name=name).exists():
        raise Refusal(f"You have a token {name} already. Choose another name, or revoke that one.")
    if tokens.count() >= MAX_TOKENS:
        raise Refusal(f"A person has at most {MAX_TOKENS} tokens. Revoke one first.")
    key = PREFIX + secrets.token_urlsafe(32)
    token = tokens.create(name=name, digest=digest_of(key), expires_at=timezone.now() + timedelta(days=days))
    audit.record(actor, "token.create", token, detail=f"until {token.expires_at:%Y-%m-%d}")
    return key


@transaction.atomic
def revoke_token(actor: User, token: Token) -> None:
    audit.record(actor, "token.revoke", token, detail=f"of {token.user}")
    token.delete()


def use_token(key: str) -> Token | None:
    """The living token that has this key."""
    now = timezone.now()
    living = Token.objects.filter(digest=digest_of(key), expires_at__gt=now, user__is_active=True)
    token = living.select_related("user").first()
    # Otherwise every read would be a write.
    if token and (token.last_used_at is None or now - token.last_used_at > USE_NOTED_EVERY):
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token
