"""A page waits only briefly for its turn, and then says what is in the way."""

import time
from collections.abc import Callable

from workspaces.errors import Refusal

SECONDS = 5


def briefly() -> Callable[[str], None]:
    deadline = None

    def on_wait(reason: str) -> None:
        nonlocal deadline
        deadline = deadline or time.monotonic() + SECONDS
        if time.monotonic() >= deadline:
            raise Refusal(f"Nothing was changed, because it is not this change's turn. {reason} Try again after that.")

    return on_wait
