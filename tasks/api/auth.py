"""Token authentication and rate limiting. Cookies are ignored, so cross-site requests cannot be forged."""

from contextlib import suppress
from time import time
from typing import Any, NoReturn

from django.core.cache import caches
from django.http import HttpRequest
from ninja.security import HttpBearer
from redis import RedisError

from tasks.api.errors import Rejection
from workspaces.accounts.tokens import use_token
from workspaces.models import Token, User

REQUESTS_A_MINUTE = 6000


class Request(HttpRequest):
    auth: User


class PersonalToken(HttpBearer):
    def __call__(self, request: HttpRequest) -> object:
        return super().__call__(request) or self.refuse("Send a token in the header Authorization: Bearer TOKEN.")

    def authenticate(self, request: Any, token: str) -> User:
        found = use_token(token.strip()) or self.refuse("The token is unknown, expired or revoked.")
        count_request(found)
        request.supervisor.identify(found.user)
        return found.user

    def refuse(self, cause: str) -> NoReturn:
        raise Rejection(401, f"{cause} Create one under API tokens, in the user menu.", {"WWW-Authenticate": "Bearer"})


def count_request(token: Token) -> None:
    minute, second = divmod(int(time()), 60)
    cache, counter = caches["redis"], f"api:{token.pk}:{minute}"
    # Redis may be unavailable, or emptied between the two calls. The API does not depend on it.
    with suppress(RedisError, ValueError):
        if not cache.add(counter, 1, timeout=120) and cache.incr(counter) > REQUESTS_A_MINUTE:
            message = f"A token may make {REQUESTS_A_MINUTE:,} requests a minute. Try again in {60 - second} s."
            raise Rejection(429, message, {"Retry-After": str(60 - second)})
