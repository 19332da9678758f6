import sys

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner
from work import AT_ONCE, connect, refill, steps_of

refill_task = task(refill, cache_policy=NO_CACHE, persist_result=False)
shape = sys.argv[1]
steps = steps_of(shape)
# A task that waits for its upstream holds a thread, so those get threads of their own.
threads = AT_ONCE + sum(bool(step["upstream"]) for step in steps)


@flow(task_runner=ThreadPoolTaskRunner(max_workers=threads), persist_result=False)
def run() -> None:
    if shape == "chain":
        # With nothing to overlap, calling a task is faster than submitting it.
        connect()
        for step in steps:
            refill_task(step)
        return
    connect(AT_ONCE)
    futures = {}
    for step in sorted(steps, key=lambda step: step["depth"]):
        upstreams = [futures[step["upstream"]]] if step["upstream"] else None
        futures[step["table"]] = refill_task.submit(step, wait_for=upstreams)
    for future in futures.values():
        future.result()


run()
