"""The panel of the run page that shows the selected step."""

from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any

from django.core.paginator import Paginator

from tasks.debug.trials import could_try
from tasks.models import Run, Step
from tasks.runs.report import redact
from tasks.web.runs.address import RunPageUrl
from tasks.web.runs.failure import activity_id
from tasks.web.runs.graph import Graph, block_under, plan_of
from tasks.web.runs.log import MAX_HITS, Log, marked
from tasks.web.runs.timeline import state_of
from workspaces.models import User

TABS = {"": "Overview", "code": "Code as it ran", "log": "Log"}
LISTED = 20


def panel_of(reader: User, run: Run, address: RunPageUrl, chain: Sequence[Any]) -> dict[str, Any]:
    tab = address.text("tab") if address.text("tab") in TABS else ""
    # Read the log first: a step records its globals before it saves output that could contain their values.
    log = Log(chain[-1].id) if tab == "log" else None
    if (step := Step.objects.filter(pk=chain[-1].id).first()) is None:
        return {}
    is_hidden = bool(redact(reader, run, [step]))
    panel = {
        "step": step,
        "state": state_of(step),
        "record": step.record or {},
        "is_hidden": is_hidden,
        "activity": activity_id(run, step),
        "could_try": could_try(run, step),
        "path": path_of(chain),
        "tab": tab,
        "tabs": [(label, address.selecting(step.pk, tab=name), name == tab) for name, label in TABS.items()],
        "close_url": address.selecting(None),
    }
    if log:
        return panel | ({} if is_hidden else log_of(log, address))
    if tab == "code":
        page = Paginator(list((step.record or {}).get("code", {}).items()), LISTED).get_page(address.text("page"))
        return panel | {"page": page}
    return panel | overview_of(run, step, address, chain)


def path_of(chain: Sequence[Any]) -> list[str]:
    return [
        f"{outer.code}, pass {inner.pass_number:,}" if outer.kind == Step.Kind.LOOP else outer.code
        for outer, inner in pairwise(chain[1:])
    ]


def overview_of(run: Run, step: Step, address: RunPageUrl, chain: Sequence[Any]) -> dict[str, Any]:
    graph = Graph(block_under(plan_of(run), chain[1:-1]), chain[-2].id, step.pass_number)
    is_held_up = step.state in (Step.State.WAITING, Step.State.NOT_RUN)
    waits = list(islice(graph.waits(step, only_pending=is_held_up), LISTED + 1))
    attempts = Step.objects.filter(parent=step.parent_id, pass_number=step.pass_number, kind=step.kind, code=step.code)
    listed = attempts.only("state", "attempt", "started_at", "finished_at").order_by("-id")[:LISTED]
    return {
        # Pass lists, because a template would confuse a parameter named `items` with the dict method.
        **{key: list((step.record or {}).get(key, {}).items()) for key in ("rows", "parameters", "outputs")},
        "waits": [
            (wait, (other := graph.at.get(wait.position)) and address.selecting(other.id)) for wait in waits[:LISTED]
        ],
        "reused_exists": step.reused_run and Run.objects.filter(pk=step.reused_run).exists(),
        "has_more_waits": len(waits) > LISTED,
        "attempts": [(each, state_of(each), address.selecting(each.pk)) for each in listed],
    }


def log_of(log: Log, address: RunPageUrl) -> dict[str, Any]:
    if not (count := len(log.pages)):
        return {}
    if text := address.text("find"):
        hits = [(hit, address.url(find=None, mark=text, log=hit.page)) for hit in log.search(text)]
        return {"has_log": True, "hits": hits, "has_more_hits": len(hits) == MAX_HITS}
    is_following = address.text("log") == "last"
    number = count if is_following else min(address.number("log") or 1, count)
    return {
        "has_log": True,
        "segments": marked(log.page(number), address.text("mark")),
        "number": number,
        "count": count,
        "is_following": is_following,
        "previous_url": address.url(log=max(number - 1, 1)),
        "next_url": address.url(log=min(number + 1, count)),
        "last_url": address.url(log="last"),
    }
