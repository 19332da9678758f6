"""The baseline: each thread runs a step that has no upstream, and then the steps that follow it."""

import sys
from concurrent.futures import ThreadPoolExecutor

from work import AT_ONCE, Step, connect, refill, steps_of

steps = steps_of(sys.argv[1])
followers = {step["upstream"]: step for step in steps}


def follow(step: Step | None) -> None:
    while step:
        refill(step)
        step = followers.get(step["table"])


heads = [step for step in steps if not step["upstream"]]
connect(min(AT_ONCE, len(heads)))
with ThreadPoolExecutor(AT_ONCE) as threads:
    list(threads.map(follow, heads))
