"""How fast the pages of runs answer with 1,000 activities, 10,000 runs, a 10,000-pass loop and the longest log.

`measure` needs a running installation and Django set up for it. It leaves a workspace behind.
"""

import json
import secrets
import statistics
import time
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection
from django.test import Client
from django.urls import reverse

from tasks.execution.watch import CHUNK_CHARACTERS, MAX_LOG_CHARACTERS
from tasks.models import LogChunk, Run
from tasks.runs.launching import Launch, launch
from tasks.runs.waiting import wait_for
from tasks.web.runs.history import RUNS
from tasks.workspace_file.importing import import_workspace
from workspaces.members import set_roles
from workspaces.models import User, Workspace

ACTIVITIES, OLD_RUNS, PASSES, REPEATS = 1000, 10_000, 10_000, 9


def make_workspace() -> Workspace:
    work = {"operations": [{"sql": "select 1"}]}
    wide = [{"code": f"a{number}", "level": 1 + number // 100, **work} for number in range(ACTIVITIES)]
    loops, member = [{"code": "each", "count": str(PASSES)}], {"code": "member", "loop": "each", **work}
    dtps = [{"code": "wide", "activities": wide}, {"code": "looped", "loops": loops, "activities": [member]}]
    document = {"tierflow": 1, "workspace": f"pages_{secrets.token_hex(4)}", "dtps": dtps}
    return import_workspace(User.system(), json.dumps(document)).workspace


def finished_run(workspace: Workspace, dtp: str) -> Run:
    run = launch(User.system(), workspace.dtps.get(code=dtp), Launch())
    wait_for(run.pk)
    return run


def addresses_in(workspace: Workspace) -> dict[str, str]:
    fields = dict(Run.objects.values().get(pk=finished_run(workspace, "wide").pk), id=None)
    Run.objects.bulk_create((Run(**fields) for _ in range(OLD_RUNS)), batch_size=1000)
    wide = [finished_run(workspace, "wide") for _ in range(RUNS)][-1]
    looped = finished_run(workspace, "looped")
    step, member = wide.steps.get(code="a500"), looped.steps.filter(code="member").latest("pk")
    text = ("A line that a script has printed.".ljust(63) + "\n") * (CHUNK_CHARACTERS // 64)
    LogChunk.objects.bulk_create(LogChunk(step=step, text=text) for _ in range(MAX_LOG_CHARACTERS // len(text)))
    with connection.cursor() as cursor:
        cursor.execute("analyze tasks_run, tasks_step, tasks_logchunk")
    page = reverse("run_detail", args=[wide.pk])
    return {
        "launch": reverse("run_launch", args=[wide.dtp_id]) + "?debug=1",
        "run": page,
        "activity": f"{page}?step={step.pk}",
        "log": f"{page}?step={step.pk}&tab=log&log=last",
        "search of the log": f"{page}?step={step.pk}&tab=log&find=absent",
        "last pass": f"{reverse('run_detail', args=[looped.pk])}?step={member.pk}",
        "list of runs": reverse("run_list", args=[workspace.code]),
        "last page of runs": reverse("run_list", args=[workspace.code]) + "?page=200",
        "history": reverse("run_history", args=[wide.dtp_id]),
        "operations": reverse("operations"),
    }


def median_milliseconds(client: Client, address: str) -> float:
    lengths = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        if (status := client.get(address).status_code) != 200:
            raise RuntimeError(f"{address} answered {status}.")
        lengths.append(time.perf_counter() - start)
    return statistics.median(lengths) * 1000


def measure() -> dict[str, float]:
    """By page, the median in milliseconds, for an editor."""
    workspace = make_workspace()
    editor = User.objects.create(username=workspace.code, password="!")
    set_roles(User.system(), workspace, {editor: "editor"})
    client = Client(headers={"host": urlsplit(settings.BASE_URL).netloc})
    client.force_login(editor)
    return {name: median_milliseconds(client, address) for name, address in addresses_in(workspace).items()}
