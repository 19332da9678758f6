"""A workspace whose activity appends a row and exports it, and ways to move its deliveries on."""

from django.db.models.functions import Now

from tasks.execution.delivery.gate import RETRY_SECONDS
from tasks.models import FileDelivery, RunFile
from tasks.runs.resuming import resume
from tests.installation import wait_for
from workspaces.files.storage import content
from workspaces.models import User

LEDGER = "datasets: [{code: ledger, columns: {n: integer}}, {code: copy, columns: {n: integer}}]\n"
APPEND = {"insert": "select count(*) + 1 as n from ledger"}


def reporting(**export):
    return {
        "target": "ledger",
        "operations": [APPEND, {"export": {"file": "out/n.csv", "query": "table ledger"} | export}],
    }


def csv(*numbers):
    return "".join(f"{line}\r\n" for line in ('\ufeff"n"', *numbers)).encode()


def bytes_of(entry):
    return b"".join(content(RunFile.objects.get(pk=entry["id"]).stored))


def states(result):
    return [delivery["state"] for file in result["files"] for delivery in file["deliveries"]]


def wait_for_pause(run):
    """Wait until a try has failed, and return the run's deliveries."""
    wait_for(run.steps.filter(kind="gate", state="open").exists, what="a try to fail")
    return FileDelivery.objects.filter(file__run=run)


def use_up_tries(space, run):
    """Make the next try the last one, and return the run's result."""

    def has_ended():
        FileDelivery.objects.filter(file__run=run).exclude(due_at=None).update(tries=len(RETRY_SECONDS), due_at=Now())
        run.refresh_from_db()
        return not run.is_active

    wait_for(has_ended)
    return space.wait(run)


def resumed(space, result, **options):
    return space.wait(resume(User.system(), result.run, **options))
