"""A live progress bar for a run."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from tasks.models import Run, Step
from tasks.runs.report import latest_attempts, progress_of, waiting_for
from tasks.runs.waiting import wait_for


def wait_with_progress(run: Run) -> None:
    columns = SpinnerColumn(), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    text = TextColumn("{task.description}", markup=False)
    with Progress(*columns, text, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task(f"Run {run.pk}", total=None)

        def refresh() -> None:
            counts = progress_of(run)
            running = latest_attempts(run).filter(state=Step.State.RUNNING).values_list("code", flat=True)[:6]
            doing = ", ".join(running) or waiting_for(Run.objects.get(pk=run.pk))
            total = sum(counts.values())
            ended = total - counts.get("queued", 0) - counts.get("running", 0)
            progress.update(bar, total=total or None, completed=ended, description=f"Run {run.pk}: {doing}")

        wait_for(run.pk, refresh, tick_seconds=0.3)
