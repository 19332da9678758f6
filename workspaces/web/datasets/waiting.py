"""Limiting how long a page waits for its turn before it reports what is blocking it."""

import time
from collections.abc import Callable

from workspaces.errors import Refusal

SECONDS = 5


def short_wait() -> Callable[[str], None]:
    deadline = None

    def on_wait(reason: str) -> None:
        nonlocal deadline
        deadline = deadline or time.monotonic() + SECONDS
        if time.monotonic() >= deadline:
            raise Refusal(f"Nothing was changed, because other work must finish first. {reason} Try again after that.")

    return on_wait
