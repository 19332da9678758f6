"""The jobs service: one process that runs background jobs in threads, which it starts only when they are needed."""

import os
import subprocess
from functools import partial
from typing import Any

from celery import bootsteps, current_app

from config.entry import PROGRAM
from config.servers.service import die_with_parent
from config.servers.supervisor import SHORTEST_RESTART_SECONDS
from config.servers.worker import consume, prepare
from workspaces import jobs

# Jobs that wait for their turn occupy a thread, so there are many more threads than cores.
THREADS = 16


def run() -> None:
    prepare()
    current_app.task(name=jobs.TASK)(jobs.perform)
    consume([jobs.QUEUE], "threads", THREADS, "Jobs service ready")


def run_beside_worker() -> None:
    current_app.steps["worker"].add(JobsService)


class JobsService(bootsteps.StartStopStep):  # type: ignore[misc]
    """A part of a Celery worker that keeps a jobs service running beside it, where no supervisor does so."""

    requires = ("celery.worker.components:Timer",)
    process: subprocess.Popen[bytes] | None = None

    def start(self, worker: Any) -> None:
        self.keep_running()
        worker.timer.call_repeatedly(SHORTEST_RESTART_SECONDS, self.keep_running)

    def keep_running(self) -> None:
        if self.process is None or self.process.poll() is not None:
            self.process = subprocess.Popen(
                [*PROGRAM, "jobs"], start_new_session=True, preexec_fn=partial(die_with_parent, os.getpid())
            )

    def stop(self, worker: Any) -> None:
        """Kill the service, because a job may wait for hours. An interrupted job changes nothing."""
        if self.process:
            self.process.kill()
            self.process.wait()
