"""Sparing deep calls a cost of CPython's stack.

CPython keeps frames in chunks of 16 KB. It maps a new chunk for each call that passes the end of one, and unmaps it on
the return. A loop that happens to run at such an end is several times as slow, and templates pass many ends.
"""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
RESERVED_SLOTS = 2**16


def call_with_room(
    function: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Call the function in one large chunk. Only the memory that it really uses is touched."""
    return function(*args, **kwargs)


# A frame of just over 512 KB gets a chunk of 1 MB, and the calls below it use the rest.
call_with_room.__code__ = call_with_room.__code__.replace(co_stacksize=RESERVED_SLOTS)
