import sys

from dagster import (
    DagsterInstance,
    In,
    JobDefinition,
    Nothing,
    OpDefinition,
    Out,
    build_reconstructable_job,
    execute_job,
    job,
    mem_io_manager,
    multiprocess_executor,
    op,
)
from work import AT_ONCE, Step, connect, refill, steps_of

# Preload the modules that each step's process would otherwise import again, especially the instance's storage.
STORAGE = [f"dagster._core.storage.{part}" for part in ("runs", "event_log", "schedules", "local_compute_log_manager")]
PRELOADED = ["dagster", "dagster._core.executor.multiprocess", *STORAGE, "psycopg"]


def operation(step: Step) -> OpDefinition:
    @op(name=step["table"], ins={"after": In(Nothing)}, out=Out(Nothing))
    def run() -> None:
        refill(step)

    return run


def build(shape: str, executor: str) -> JobDefinition:
    forking = {"max_concurrent": AT_ONCE, "start_method": {"forkserver": {"preload_modules": PRELOADED}}}
    options = {
        "in_process": {"resource_defs": {"io_manager": mem_io_manager}},
        "multiprocess": {"executor_def": multiprocess_executor.configured(forking)},
    }

    @job(name=shape, **options[executor])
    def whole() -> None:
        done = {}
        for step in steps_of(shape):
            done[step["table"]] = operation(step)(**{"after": done[step["upstream"]]} if step["upstream"] else {})

    return whole


if __name__ == "__main__":
    shape, executor = sys.argv[1:]
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
    if executor == "in_process":
        connect()
        build(shape, executor).execute_in_process(run_config=quiet)
    else:
        again = build_reconstructable_job(
            "dagster_job", "build", (shape, executor), reconstructor_working_directory=sys.path[0]
        )
        execute_job(again, DagsterInstance.get(), run_config=quiet, raise_on_error=True)
